"""mdpkit export."""

from dataclasses import asdict

from mdpkit.cli._objectives import Average, Discount, Horizon, ObjectiveOptions
from mdpkit.cli._outputs import SavedOutputs, print_json
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import say, working


def export(
    source: ModelSource,
    outputs: SavedOutputs,
    discount: Discount = None,
    horizon: Horizon = None,
    average: Average = False,
) -> None:
    """Check a model, and write it as a table (--output) or with its start and objective (--save)."""
    with working():
        from mdpkit.report.phrases import size

        outputs.check(source.model)
        mdp, keywords = ObjectiveOptions(discount, horizon, average).pose(source, required=False)
        keywords.pop("final_values", None)
        mdp = mdp.with_objective(**keywords) if keywords else mdp
        outputs.write(mdp)
    if outputs.as_json:
        counts = {"states": len(mdp.states), "actions": len(mdp.actions), "terminal": mdp.is_terminal.sum()}
        print_json(counts | {"sense": mdp.sense, "objective": mdp.objective and asdict(mdp.objective)})
    else:
        say(f"{source.model}: a valid model of {size(mdp)}{f', {mdp.objective}' if mdp.objective else ''}")
    outputs.note_files()
