"""Blackjack, dealt from an infinite deck."""

from functools import cache
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from mdpkit._checks import one_of
from mdpkit._jit import Flags, Floats, Ints
from mdpkit.model.dynamics import END
from mdpkit.model.labels import Labels
from mdpkit.model.mdp import MDP
from mdpkit.problems._build import build

Card = int | str
Hand = tuple[str, int | str]  # ("hard", 12), ("soft", 18), ("soft", "natural"), ("pair", 8) or ("split", 8)

CARDS: tuple[Card, ...] = (*range(2, 11), "A")
CHANCES = tuple((4 if card == 10 else 1) / 13 for card in CARDS)
NATURAL: Hand = ("soft", "natural")
TOTALS: list[Hand] = [*product(["hard"], range(4, 22)), *product(["soft"], range(12, 22)), NATURAL]
BUST = 22
DEALER_ENDS = (17, 18, 19, 20, 21, "bust", "natural")
DEALER_NATURAL = DEALER_ENDS.index("natural")
HIT, STAY, DOUBLE, SPLIT = range(4)


def _add(hand: Hand, card: Card) -> Hand:
    kind, points = _counted(hand)
    points, aces = points + (11 if card == "A" else int(card)), (kind == "soft") + (card == "A")
    while points > 21 and aces:
        points, aces = points - 10, aces - 1
    return "soft" if aces else "hard", min(points, BUST)


@cache
def _counted(hand: Hand) -> tuple[str, int]:
    """Any hand as a hard or a soft total."""
    kind, points = hand
    if kind in ("pair", "split"):
        single = _add(("hard", 0), points)
        return _counted(_add(single, points) if kind == "pair" else single)
    return kind, 21 if hand == NATURAL else int(points)


@cache
def _draws(hand: Hand) -> tuple[Hand, ...]:
    """The hand after each of CARDS."""
    return tuple(_add(hand, card) for card in CARDS)


def _deal(pairs: bool, naturals: bool) -> dict[Hand, float]:
    """The chance of each two-card hand."""
    dealt: dict[Hand, float] = {}
    for (first, first_chance), (second, second_chance) in product(zip(CARDS, CHANCES, strict=True), repeat=2):
        hand = ("pair", first) if pairs and first == second else _add(("split", first), second)
        hand = NATURAL if naturals and hand == ("soft", 21) else hand
        dealt[hand] = dealt.get(hand, 0.0) + first_chance * second_chance
    return dealt


@cache
def _dealer_ends(hand: Hand, hits_soft_17: bool) -> Floats:
    """The chance of each of DEALER_ENDS, from this hand."""
    kind, points = _counted(hand)
    ends = np.zeros(len(DEALER_ENDS))
    if points > 17 or (points == 17 and not (hits_soft_17 and kind == "soft")):
        ends[DEALER_NATURAL if hand == NATURAL else points - 17] = 1
        return ends
    for drawn, chance in zip(_draws(hand), CHANCES, strict=True):
        natural = hand[0] == "split" and drawn == ("soft", 21)
        ends += chance * _dealer_ends(NATURAL if natural else drawn, hits_soft_17)
    return ends


def _payoffs(tie: float) -> Floats:
    """What a unit stake wins, by the player's total and DEALER_ENDS, with naturals as ordinary 21s."""
    lead = np.arange(BUST + 1)[:, None] - np.array([17, 18, 19, 20, 21, 0, 21])
    payoffs = np.where(lead == 0, tie, np.sign(lead))
    payoffs[BUST] = -1
    return payoffs


class _Play(NamedTuple):
    """Open blackjack against one dealer's total. The arrays are [seats, actions, outcomes]."""

    seats: list[tuple[Hand, bool, Card]]  # the hand, whether it can double, and the card waiting or 0
    to: Ints  # a seat, or END
    chance: Floats
    total: Ints  # of the hand that is settled
    stake: Floats  # 0 if none is


def _play(double: bool, double_after_split: bool) -> _Play:
    hands: list[Hand] = [*TOTALS, *product(("pair", "split"), CARDS)]
    seats = list(product((True, False), hands))
    place = {seat: position for position, seat in enumerate(seats)}
    shape = (len(seats), 4, len(CARDS))
    to, total, (chance, stake) = np.full(shape, END), np.zeros(shape, np.int64), np.zeros((2, *shape))
    for at, (can_double, hand) in enumerate(seats):
        next_can_double = hand[0] == "split" and double and double_after_split
        to[at, HIT] = [place.get((next_can_double, drawn), END) for drawn in _draws(hand)]
        total[at, HIT] = total[at, DOUBLE] = [drawn[1] for drawn in _draws(hand)]
        total[at, STAY] = _counted(hand)[1]
        chance[at, STAY, 0] = hand[0] != "split"
        if hand != NATURAL:
            chance[at, [HIT, DOUBLE] if can_double else HIT] = CHANCES
        if hand[0] == "pair":
            block = CARDS.index(hand[1]) + 1
            to[at, SPLIT], chance[at, SPLIT, 0] = block * len(seats) + place[False, ("split", hand[1])], 1
    stake[:, HIT], stake[:, STAY], stake[:, DOUBLE] = to[:, HIT] == END, 1, 2

    # Repeat the seats for each card that may be waiting. There, the end of a hand starts that card's.
    blocks = [to] + [
        np.where(to == END, place[False, ("split", card)], to % len(seats) + block * len(seats))
        for block, card in enumerate(CARDS, 1)
    ]
    return _Play(
        [(hand, can_double, waiting) for waiting in (0, *CARDS) for can_double, hand in seats],
        np.concatenate(blocks),
        np.concatenate([chance] * len(blocks)),
        np.concatenate([total] * len(blocks)),
        np.concatenate([stake] * len(blocks)),
    )


def _reachable(play: _Play, dealt: Flags) -> Flags:
    to = np.where(play.chance > 0, play.to, END)
    reached, frontier = np.append(dealt, True), np.flatnonzero(dealt)  # END indexes the spare last entry
    while len(frontier):
        before = reached.copy()
        reached[to[frontier]] = True
        frontier = np.flatnonzero(reached != before)
    return reached[:-1]


def blackjack(
    *,
    double: bool = True,
    split: bool = True,
    double_after_split: bool = True,
    dealer_hits_soft_17: bool = False,
    naturals_settle: bool = False,
    ties_lose: bool = False,
    dealer_bust_pays: bool = False,
) -> MDP:
    """Open blackjack: the dealer plays first, face up. Hit, stay, double or split.

    A state is (hand, points, dealer, can_double, waiting), such as ("soft", 18, 19, True, 0). After a split
    the hands are played in turn: `waiting` is the card of the second, and the hand "split" is one card
    that must be hit. With `naturals_settle`, a dealt natural ends the game and the player's pays 3:2. With
    `dealer_bust_pays`, a dealer's bust ends it.
    """
    for name, rule in dict(locals()).items():
        one_of(rule, name)
    play, dealt = _play(double, double_after_split), _deal(split, naturals_settle)
    opening = np.zeros(len(play.seats))
    opening[[play.seats.index((hand, double, 0)) for hand in dealt]] = list(dealt.values())
    dealer = np.dot(CHANCES, [_dealer_ends(("split", card), dealer_hits_soft_17) for card in CARDS])
    payoffs = _payoffs(-1.0 if ties_lose else 0.0)
    payoffs[:, DEALER_NATURAL] = -1
    if not naturals_settle:
        dealer[DEALER_ENDS.index(21)] += dealer[DEALER_NATURAL]
        dealer[DEALER_NATURAL] = 0

    # Every dealer's total has the same seats, unless it ends the game: then the dealt hand can only stay.
    over = np.array([end == "natural" or (end == "bust" and dealer_bust_pays) for end in DEALER_ENDS])
    exists = np.where(over[:, None], opening > 0, _reachable(play, opening > 0)) & (dealer > 0)[:, None]
    end, seat = np.nonzero(exists)
    numbers = np.full((len(DEALER_ENDS), len(play.seats) + 1), END, np.int32)
    numbers[end, seat] = np.arange(len(seat))
    actions = [HIT, STAY] + [DOUBLE] * double + [SPLIT] * split
    pairs = np.ix_(seat, np.array(actions))
    chance, reward = (
        play.chance[pairs],
        play.stake[pairs] * payoffs[play.total[pairs], end[:, None, None]] + 0.0,
    )
    natural = seat == play.seats.index((NATURAL, double, 0))
    reward[natural] = np.where(end[natural] == DEALER_NATURAL, 0, 1.5)[:, None, None]
    labels = [
        (*play.seats[at][0], DEALER_ENDS[column], *play.seats[at][1:])
        for column, at in zip(end.tolist(), seat.tolist(), strict=True)
    ]
    return build(
        Labels(labels),
        [("hit", "stay", "double", "split")[action] for action in actions],
        numbers[end[:, None, None], play.to[pairs]],
        chance,
        reward,
        allowed=chance.any(axis=2) & (~over[end, None] | np.equal(actions, STAY)),
        start=dealer[end] * opening[seat],
        component_names=("hand", "points", "dealer", "can_double", "waiting"),
    ).with_objective(discount=1)


def ordinary_blackjack(*, naturals: Literal["win", "ordinary", "bonus"] = "win") -> MDP:
    """Sutton and Barto's blackjack: hit or stay, seeing one of the dealer's cards.

    A state is (hand, points, dealer), such as ("soft", 13, 2). The player's natural beats any other 21
    ("win"), is an "ordinary" 21, or pays 3:2 when it wins ("bonus").
    """
    one_of(naturals, "naturals", ("win", "ordinary", "bonus"))
    dealt = _deal(pairs=False, naturals=True)
    states = [(*hand, card) for hand in TOTALS for card in CARDS]
    place = {state: position for position, state in enumerate(states)}
    shape = (len(states), 2, len(CARDS))
    successor, chance, reward = np.full(shape, END), np.zeros(shape), np.zeros(shape)
    payoffs, ends = _payoffs(0.0), slice(len(DEALER_ENDS))
    natural = {"win": [1] * 6 + [0], "ordinary": payoffs[21], "bonus": 1.5 * payoffs[21]}[naturals]
    for position, (kind, points, card) in enumerate(states):
        hand = (kind, points)
        successor[position, HIT] = [place.get((*drawn, card), END) for drawn in _draws(hand)]
        chance[position, STAY, ends] = _dealer_ends(("split", card), False)
        reward[position, STAY, ends] = natural if hand == NATURAL else payoffs[int(points)]
    chance[:, HIT] = CHANCES
    reward[:, HIT] = np.where(successor[:, HIT] == END, -1, 0)
    return build(
        Labels(states),
        ["hit", "stay"],
        successor,
        chance,
        reward,
        start=np.outer([dealt.get(hand, 0.0) for hand in TOTALS], CHANCES).ravel(),
        component_names=("hand", "points", "dealer"),
    ).with_objective(discount=1)
