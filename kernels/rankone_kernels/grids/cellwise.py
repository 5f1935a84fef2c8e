"""Clues as gates over single cells: for noise, other geometries, samples and named methods."""

import math
from typing import NamedTuple

import numpy as np

from rankone.answers import Route
from rankone.queries import Method, Noise
from rankone_kernels.factors import AXIS, NO_POWERS, PLAIN, TABLE, VARIABLE, Factors
from rankone_kernels.grids.clues import clue_library
from rankone_kernels.grids.deduction import BORDER, HIDDEN, MINE
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.grids.survey import Geometry, Survey, survey_of
from rankone_kernels.grids.total import Prior, add_total, extent_within, split_odds
from rankone_kernels.native.jit import Array, Floats, Ints, Records, inline, kernel, routine

_AXIS_BYTES = 300  # what planning takes, as measured on large boards
_TABLES, _AXES, _VALUES, _VARIABLES = range(4)


class _Needs(NamedTuple):
    """What a board's clues take."""

    tables: int
    axes: int
    values: int
    joints: int  # variables that join a clue's tables
    decomposed: int
    max_rank: int
    is_complex: bool
    unmet: int  # a clue that cannot be met, or −1
    log_constant: float


@kernel
def _count_needs(codes: Ints, forms: Records, templates: Records) -> _Needs:
    tables = axes = values = joints = decomposed = max_rank = 0
    is_complex, unmet, log_constant = False, -1, 0.0
    for clue in range(len(codes) - 1, -1, -1):
        form = forms[codes[clue]]
        unmet, is_complex = unmet if form.possible else clue, is_complex or form.is_complex
        joints, decomposed = joints + (form.rank > 1), decomposed + (form.rank > 0)
        max_rank, log_constant = max(max_rank, form.rank), log_constant + form.log_constant
        for index in range(form.first_table, form.end_table if form.rank != 1 else 0):
            table = templates[index]
            tables, values = tables + 1, values + int(table.size)
            axes += table.end_axis - table.first_axis
    return _Needs(
        tables, axes, values, joints, decomposed, max_rank, is_complex, unmet, log_constant
    )


@inline
def _open_table(out: Factors, ends: Ints, size: int, wanted: bool) -> int:
    """Appends a table with no axes yet. Returns where its values go."""
    table = out.tables[ends[_TABLES]]
    table.first_axis = table.end_axis = ends[_AXES]
    table.first_value, table.size, table.wanted, table.diagonal = ends[_VALUES], size, wanted, False
    ends[_TABLES] += 1
    ends[_VALUES] += size
    return int(table.first_value)


@inline
def _add_axis(out: Factors, ends: Ints, variable: int, extent: int) -> None:
    axis = out.axes[ends[_AXES]]
    axis.variable, axis.extent, axis.sink = variable, extent, False
    ends[_AXES] += 1
    out.tables[ends[_TABLES] - 1].end_axis = ends[_AXES]


@routine
def _copy_clue(
    forms: Records, code: int, templates: Factors, around: Ints, out: Factors, ends: Ints
) -> None:
    """`around` has the variables of the clue's hidden neighbours."""
    form, joint = forms[code], ends[_VARIABLES]
    ends[_VARIABLES] += form.rank > 1
    for index in range(form.first_table, form.end_table):
        table = templates.tables[index]
        values = templates.values[table.first_value : table.first_value + int(table.size)]
        if form.rank == 1:  # its tables fold into those of its cells
            for state in range(2 if table.end_axis > table.first_axis else 0):
                out.values[2 * around[templates.axes[table.first_axis].variable] + state] *= values[
                    state
                ]
            continue
        first = _open_table(out, ends, len(values), False)
        for entry in range(len(values)):
            out.values[first + entry] = values[entry]
        for place in range(table.first_axis, table.end_axis):
            variable, extent = templates.axes[place].variable, templates.axes[place].extent
            if variable >= len(around):
                out.variables[joint] = templates.variables[variable]
            _add_axis(out, ends, around[variable] if variable < len(around) else joint, extent)


@routine
def _fill(
    survey: Survey,
    forms: Records,
    templates: Factors,
    prior: Prior,
    around: Ints,
    out: Factors,
    ends: Ints,
) -> None:
    ends[_TABLES], ends[_AXES], ends[_VALUES], ends[_VARIABLES] = 0, 0, 0, survey.variables
    odds, power = split_odds(prior)
    for index in range(len(out.powers)):
        out.powers[index] = 0
    for variable in range(survey.variables):
        out.variables[variable].kind, out.variables[variable].size = PLAIN, 2
        first = _open_table(out, ends, 2, True)
        out.values[first], out.values[first + 1], out.powers[first + 1] = 1.0, odds, power
        _add_axis(out, ends, variable, 2)
    for clue in range(len(survey.clues)):
        hidden = 0
        for which in range(len(around)):
            around[hidden] = survey.variable_of[survey.around[clue, which]]
            hidden += around[hidden] >= 0
        _copy_clue(forms, survey.codes[clue], templates, around, out, ends)
    if prior.counts:
        extent = extent_within(prior, 1)
        for variable in range(survey.variables):  # each cell contributes its state
            first = _open_table(out, ends, 2 * extent, False)
            for entry in range(2 * extent):
                out.values[first + entry] = entry // extent == entry % extent
            _add_axis(out, ends, variable, 2)
            _add_axis(out, ends, len(out.variables) - 1, extent)
        add_total(prior, out)


@kernel
def _cell_factors(
    survey: Survey, needs: _Needs, forms: Records, templates: Factors, prior: Prior
) -> Factors:
    """A table for each cell, then the clues' tables, and under a total its own."""
    cells, total = survey.variables, int(prior.counts > 0)
    values = 2 * cells + needs.values + total * 2 * extent_within(prior, 1) * cells + prior.counts
    out = Factors(
        np.zeros(cells + needs.joints + total, VARIABLE),
        np.empty(cells + needs.tables + total * (cells + 1), TABLE),
        np.empty(cells + needs.axes + total * (2 * cells + 1), AXIS),
        np.empty(values),
        np.empty(values, np.int64),
    )
    _fill(
        survey,
        forms,
        templates,
        prior,
        np.empty(survey.around.shape[1], np.int64),
        out,
        np.empty(4, np.int64),
    )
    return out


@kernel
def _chances(survey: Survey, weights: Floats, free_chance: float) -> Floats:
    width = survey.width - 2 * BORDER
    out = np.empty((len(survey.cells) // survey.width - 2 * BORDER) * width)
    for row in range(len(out) // width):
        for column in range(width):
            cell = (row + BORDER) * survey.width + BORDER + column
            chance = (
                free_chance if survey.cells[cell] == HIDDEN else 1.0 * (survey.cells[cell] == MINE)
            )
            first = 2 * survey.variable_of[cell]
            if first >= 0:
                chance = weights[first + 1] / (weights[first] + weights[first + 1])
            out[row * width + column] = chance
    return out


class CellwiseProblem(Problem):
    def __init__(
        self, cells: Array, geometry: Geometry, noise: Noise, method: Method,
        density: float | None, mines: int | None, opened: int = 0,
    ) -> None:  # fmt: skip
        self.method, is_default = method, method == Method.DEFAULT
        # The talk compares the sizes of full tables.
        self.routes = (Route.DENSE, Route.CIRCUIT) if is_default else (Route.DENSE,)
        misses, invents = noise.sensitivity < 1, noise.specificity < 1
        self.survey = survey = survey_of(
            cells.flatten(), cells.shape[1], geometry, opened, is_default and not misses, invents
        )
        self.groups = self.reach = survey.variables
        self.free, self.placed = survey.free, survey.placed

        odds = 1.0
        if method > Method.STANDARD:  # a fit depends on the odds, and serves all that are near
            density = density or (mines or 0) / max(self.free + self.groups, 1)
            odds = 2.0 ** round(math.log2(max(density, 1e-6) / max(1 - density, 1e-6)))
        library = clue_library(noise, method, odds, len(geometry.down))
        self._forms = forms = library.forms(survey.codes)
        if opened:
            self.known = library.known(survey.codes[0])
            self.opens = int(forms.by_code["rank"][survey.codes[0]] > 0)
        self._needs = needs = _count_needs(survey.codes, forms.by_code, forms.factors.tables)
        if needs.unmet >= 0:
            raise Unsatisfiable(int(survey.clues[needs.unmet]))
        self.decomposed_nodes, self.max_rank = needs.decomposed, needs.max_rank
        self.log_constant = needs.log_constant
        axes = needs.axes + self.groups * (1 if mines is None else 3)
        self.planning_bytes = _AXIS_BYTES * axes + 64 * needs.values

    def factors(self, prior: Prior) -> Factors:
        forms, needs = self._forms, self._needs
        factors = _cell_factors(self.survey, needs, forms.by_code, forms.factors, prior)
        factors.tables["wanted"][self.groups : self.groups + self.opens] = True
        if needs.is_complex:
            clues = slice(2 * self.groups, 2 * self.groups + needs.values)
            twin = _cell_factors(self.survey, needs, forms.by_code, forms.imaginary, prior)
            factors = factors._replace(values=factors.values.astype(complex))
            factors.values.imag[clues] = twin.values[clues]
        return factors if factors.powers.any() else factors._replace(powers=NO_POWERS)

    def chances(self, solution: Solution) -> Floats:
        return _chances(self.survey, solution.weights, solution.free_chance)
