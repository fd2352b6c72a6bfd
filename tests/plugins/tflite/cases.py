"""All the cases."""

from . import (
    cases_convolution,
    cases_detection,
    cases_elementwise,
    cases_movement,
    cases_selection,
    cases_stateful,
    cases_thresholds,
    cases_types,
    cases_values,
)

CASES = [
    *cases_convolution.CASES,
    *cases_detection.CASES,
    *cases_elementwise.CASES,
    *cases_movement.CASES,
    *cases_selection.CASES,
    *cases_stateful.CASES,
    *cases_thresholds.CASES,
    *cases_types.CASES,
    *cases_values.CASES,
]
