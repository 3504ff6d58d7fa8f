"""Answers to the questions that follow a solve."""
