"""Greedy orders for variable elimination, on the moral graph: variables that share a factor are
neighbours.

Each vertex keeps the weight of its neighbours and of the edges among them, so its fill is known
without looking, and a new edge costs only a walk over the smaller of two neighbourhoods.
"""

from typing import NamedTuple

import numpy as np

from rankone_kernels.factors import MAXIMISED, PLAIN, SUM, SUMMED, TOTAL, Factors
from rankone_kernels.native.intrinsics import bit_length, cancelled, scramble, uniform
from rankone_kernels.native.jit import Array, Ints, Record, Records, inline, kernel, record, routine
from rankone_kernels.planning.plan import find_reach

MIN_SIZE, MIN_FILL, SWEEP = range(3)  # SWEEP is MIN_FILL along one growing front
HOPELESS_BITS = 62.0  # an order is given up at a clique of so many bits
_GONE, _UNQUEUED, _FOUND = -1, -2, -3
_NO_ROOM = -1.0
_TIER = 1e12  # above any score

# fmt: off
VERTEX = record(
    weight=np.float64,  # log2 of its size
    around=np.float64, squares=np.float64,  # the sum of its neighbours' weights, and of squares
    linked=np.float64,  # the sum, over edges between its neighbours, of their weights' product
    bias=np.float64, score=np.float64,
    degree=np.int32, first_link=np.int32,
    place=np.int32,  # in the heap
    reached=np.int32,  # when a SWEEP's front came to it
    role=np.int32,
)
# fmt: on
LINK = record(vertex=np.int32, next=np.int32)
_LOG2 = np.log2(np.arange(64).clip(1))


class _Graph(NamedTuple):
    vertices: Records
    links: Records  # linked lists of neighbours; links[0].next counts those in use
    edges: Ints  # a hash set of pairs
    heap: Array
    rule: int
    affordable: float  # bits of a clique past which a maximised variable may jump its tier


@inline
def _edge_slot(edges: Ints, first: int, second: int) -> tuple[int, int]:
    key = (min(first, second) << 32) | max(first, second)
    slot = scramble(key, bit_length(len(edges) - 1))
    while edges[slot] != 0 and edges[slot] != key:
        slot = (slot + 1) & (len(edges) - 1)
    return slot, key


@inline
def _score(vertex: Record, rule: int) -> float:
    if rule == MIN_SIZE:
        return float(vertex.around * vertex.bias)
    fill = (vertex.around**2 - vertex.squares) / 2 - vertex.linked
    score = float((fill + 0.02 * vertex.around) * vertex.bias)
    if rule == SWEEP and fill > 1e-6 and vertex.degree > 2:
        score += 1e-3 * vertex.reached if vertex.reached else 1e9
    return score


@routine
def _sift(vertices: Records, heap: Array, size: int, place: int, moved: int) -> None:
    score = vertices[moved].score
    while place and vertices[heap[(place - 1) >> 1]].score > score:
        heap[place] = heap[(place - 1) >> 1]
        vertices[heap[place]].place = place
        place = (place - 1) >> 1
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += vertices[heap[min(child + 1, size - 1)]].score < vertices[heap[child]].score
        if vertices[heap[child]].score >= score:
            break
        heap[place] = heap[child]
        vertices[heap[place]].place = place
        place = child
    heap[place] = moved
    vertices[moved].place = place


@inline
def _rescore(graph: _Graph, queued: int, index: int) -> None:
    vertex = graph.vertices[index]
    if vertex.place >= 0:
        vertex.score = _score(vertex, graph.rule) + _TIER * vertex.role
        _sift(graph.vertices, graph.heap, queued, vertex.place, index)


@routine
def _close_triangles(graph: _Graph, queued: int, first: int, second: int) -> None:
    vertices = graph.vertices
    if vertices[first].degree > vertices[second].degree:
        first, second = second, first
    one, two = vertices[first], vertices[second]
    link = one.first_link
    while link:
        third, link = graph.links[link].vertex, graph.links[link].next
        common = vertices[third]
        if common.place != _GONE and graph.edges[_edge_slot(graph.edges, second, third)[0]]:
            one.linked += two.weight * common.weight
            two.linked += one.weight * common.weight
            common.linked += one.weight * two.weight
            _rescore(graph, queued, third)


@inline
def _attach(graph: _Graph, index: int, neighbour: int) -> None:
    vertex, weight = graph.vertices[index], graph.vertices[neighbour].weight
    link = graph.links[0].next
    graph.links[0].next += 1
    graph.links[link].vertex, graph.links[link].next = neighbour, vertex.first_link
    vertex.first_link = link
    vertex.degree += 1
    vertex.around += weight
    vertex.squares += weight * weight


@inline
def _connect(graph: _Graph, queued: int, clique: Array, count: int) -> bool:
    """Adds the missing edges of a clique. False if they may find no room."""
    if graph.links[0].next + count * count > len(graph.links):
        return False
    for i in range(1, count):
        for j in range(i):
            first, second = clique[i], clique[j]
            slot, key = _edge_slot(graph.edges, first, second)
            if graph.edges[slot] == 0:
                if graph.rule != MIN_SIZE:
                    _close_triangles(graph, queued, first, second)
                graph.edges[slot] = key
                _attach(graph, first, second)
                _attach(graph, second, first)
    return True


@routine
def _build(
    factors: Factors, reach: Ints, graph: _Graph, clique: Array, seed: int, noise: float
) -> bool:
    for index in range(len(graph.edges)):
        graph.edges[index] = 0
    graph.links[0].next = 1
    for index in range(len(graph.vertices)):
        variable, vertex = factors.variables[index], graph.vertices[index]
        size = variable.size
        if variable.kind != PLAIN:
            size = min(size, reach[index] + 1 - (size - 1 if variable.kind == SUM else 0))
        vertex.weight = _LOG2[size] if size < len(_LOG2) else np.log2(size)
        vertex.around = vertex.squares = vertex.linked = 0.0
        vertex.degree = vertex.first_link = vertex.reached = 0
        vertex.role = variable.role if graph.affordable else SUMMED
        vertex.place = _GONE if variable.kind == TOTAL else _UNQUEUED
        vertex.bias = 1.0 + noise * uniform(seed, index) if noise else 1.0
    for index in range(len(factors.tables)):
        count = 0
        for axis in range(factors.tables[index].first_axis, factors.tables[index].end_axis):
            clique[count] = factors.axes[axis].variable
            count += graph.vertices[clique[count]].place != _GONE
        if not _connect(graph, 0, clique, count):
            return False
    return True


@inline
def _queue_component(graph: _Graph, members: Array, start: int) -> int:
    """One component at a time keeps the heap small, and a large graph's work in cache."""
    vertices, count, index = graph.vertices, 1, 0
    members[0], vertices[start].place = start, _FOUND
    while index < count:
        link = vertices[members[index]].first_link
        while link:
            members[count], link = graph.links[link].vertex, graph.links[link].next
            if vertices[members[count]].place == _UNQUEUED:
                vertices[members[count]].place = _FOUND
                count += 1
        vertices[members[index]].place = index
        _rescore(graph, index + 1, members[index])
        index += 1
    return count


@routine
def _jump_tier(graph: _Graph, queued: int) -> None:
    """Lets a maximised neighbour of the next vertex go first, if its clique is smaller."""
    vertices, chosen = graph.vertices, graph.heap[0]
    link, least = vertices[chosen].first_link, vertices[chosen].around + vertices[chosen].weight
    while link:
        index, link = graph.links[link].vertex, graph.links[link].next
        other = vertices[index]
        if other.place >= 0 and other.role == MAXIMISED and other.around + other.weight < least:
            chosen, least = index, other.around + other.weight
    vertices[chosen].score = -1.0
    _sift(vertices, graph.heap, queued, vertices[chosen].place, chosen)


@routine
def _eliminate(graph: _Graph, clique: Array, turns: Array, cancel: Ints) -> float:
    vertices, heap = graph.vertices, graph.heap
    for index in range(len(vertices)):
        turns[index] = len(vertices)
    widest, queued, start = 0.0, 0, 0
    for turn in range(len(vertices)):
        while not queued and start < len(vertices):
            if vertices[start].place == _UNQUEUED:
                queued = _queue_component(graph, clique, start)
            start += 1
        if not queued:
            break
        first = vertices[heap[0]]
        if first.role == SUMMED and 0 < graph.affordable < first.around + first.weight:
            _jump_tier(graph, queued)
        chosen = heap[0]
        vertex, turns[chosen], queued = vertices[chosen], turn, queued - 1
        _sift(vertices, heap, queued, 0, heap[queued])
        vertex.place = _UNQUEUED
        widest = max(widest, vertex.around + vertex.weight)
        if widest > HOPELESS_BITS or cancelled(cancel):
            return max(widest, HOPELESS_BITS + 1e-9)
        count, link = 0, vertex.first_link
        while link:
            clique[count], link = graph.links[link].vertex, graph.links[link].next
            count += vertices[clique[count]].place != _GONE
        advances = graph.rule == SWEEP and count > 2 and vertex.score > 0.03 * vertex.around
        if not _connect(graph, queued, clique, count):
            return _NO_ROOM
        vertex.place = _GONE
        for index in range(count):
            neighbour = vertices[clique[index]]
            neighbour.degree -= 1
            neighbour.around -= vertex.weight
            neighbour.squares -= vertex.weight**2
            neighbour.linked -= vertex.weight * (vertex.around - neighbour.weight)
            if advances and not neighbour.reached:
                neighbour.reached = turn + 1
            _rescore(graph, queued, clique[index])
    return widest


@kernel
def elimination_order(
    factors: Factors, rule: int, seed: int, noise: float, affordable: float, cancel: Ints
) -> tuple[Array, float]:
    """Each variable's turn, and log2 of the largest clique.

    The order is incomplete if that passes HOPELESS_BITS. `noise` is the share by which the seed
    may raise a vertex's score. Variables go in the tiers of their roles while their cliques have
    at most `affordable` bits; with 0, roles are ignored.
    """
    count = len(factors.variables)
    reach = np.empty(count, np.int64)
    find_reach(factors, reach)
    vertices, turns = np.empty(count, VERTEX), np.empty(count, np.int32)
    heap, clique = np.empty(count + 1, np.int32), np.empty(count + 1, np.int32)
    room, widest = 1 << bit_length(2 * len(factors.axes) + 64), _NO_ROOM
    while widest == _NO_ROOM:
        links, edges = np.empty(room, LINK), np.empty(room, np.int64)
        graph = _Graph(vertices, links, edges, heap, rule, affordable)
        if _build(factors, reach, graph, clique, seed, noise):
            widest = _eliminate(graph, clique, turns, cancel)
        room *= 4
    return turns, widest
