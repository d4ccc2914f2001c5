"""What CHAID and QUEST share: growing a tree of tests, following it, and printing its rules."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from lsm_cloud.classing.classes import Classes
from lsm_cloud.errors import InputError
from lsm_cloud.kernel import kernel
from lsm_cloud.models.base import Classifier
from lsm_cloud.models.fitting.classed import ClassNames, class_names, factor_names, slots
from lsm_cloud.models.fitting.sites import Sites

# Unless `min_samples_leaf` is given, a leaf holds this share of the sites, and at least so many.
LEAF_SHARE = 0.01
LEAF_SITES = 5


@dataclass(frozen=True)
class Split:
    """A node's choice of `column`, whose test gave `log_p` after any adjustment.

    `child` is the branch of each slot of `classes`, or -1 for one that stays at the node.
    """

    column: int
    classes: Classes
    child: np.ndarray
    log_p: float


# The split of these rows into branches that each hold at least so many sites, if there is one.
Splitter = Callable[[np.ndarray, float], Split | None]


@dataclass(frozen=True)
class Nodes:
    """Arrays over nodes, level by level, with each one's weight of (stable, landslide) sites.

    A site at a node goes on to `route[start[node] + slot]`, its slot being that of the node's
    `column` among `classes`. Leaves lead back to themselves, and have the column -1.
    """

    parent: np.ndarray
    depth: np.ndarray
    sites: np.ndarray
    column: np.ndarray
    log_p: np.ndarray
    classes: dict[int, Classes]
    start: np.ndarray
    route: np.ndarray

    @property
    def score(self) -> np.ndarray:
        return self.sites[:, 1] / self.sites.sum(axis=1)

    def reached(self, block: np.ndarray) -> np.ndarray:
        """The node at which each site of a block (column, site) ends."""
        # The spare last row is what leaves read.
        slot = np.zeros((len(block) + 1, block.shape[1]), np.uint16)
        for column, classes in self.classes.items():
            slot[column] = slots(classes, block[column])
        node = np.zeros(block.shape[1], np.uint32)
        row = (self.column % len(slot)).astype(np.uint32)
        _descend(slot, row, self.start, self.route, int(self.depth[-1]), node)
        return node


@kernel
def _descend(
    slot: np.ndarray,
    row: np.ndarray,
    start: np.ndarray,
    route: np.ndarray,
    depth: int,
    node: np.ndarray,
) -> None:
    for _ in range(depth):
        for i in range(len(node)):
            node[i] = route[start[node[i]] + slot[row[node[i]], i]]


def _common_classes(splits: list[Split]) -> dict[int, Classes]:
    """Classes for each column that tell apart all that its splits do."""
    common = {split.column: split.classes for split in splits}
    for column, classes in common.items():
        if classes.kind == "continuous":
            edges = [split.classes.edges for split in splits if split.column == column]
            common[column] = Classes.between(np.unique(np.concatenate(edges)))
    return common


def _route(node: int, split: Split | None, first: int, common: dict[int, Classes]) -> np.ndarray:
    """The node that each slot leads to, where the node's children are numbered from `first`."""
    if split is None:
        return np.array([node])
    child = split.child
    if split.classes.kind == "continuous":
        tops = np.append(common[split.column].edges, np.inf)
        child = np.append(child[split.classes.edges.searchsorted(tops)], -1)
    return np.where(child < 0, node, first + child)


def grow(sites: Sites, splitter: Splitter, max_depth: float, fewest: float, leaf: float) -> Nodes:
    """Split every node that holds both classes and `fewest` sites, until no split is offered."""
    members, parent, depth = [np.arange(len(sites.label))], [-1], [0]
    weights, splits, firsts = [], [], []
    for node, rows in enumerate(members):
        weight = np.bincount(sites.label[rows], sites.weight[rows], 2)
        fertile = depth[node] < max_depth and weight.all() and weight.sum() >= max(fewest, 2 * leaf)
        split = splitter(rows, leaf) if fertile else None
        weights.append(weight)
        splits.append(split)
        firsts.append(len(members))
        members[node] = rows[:0]
        if split:
            branch = split.child[slots(split.classes, sites.values[rows, split.column])]
            for child in range(split.child.max() + 1):
                members.append(rows[branch == child])
                parent.append(node)
                depth.append(depth[node] + 1)
    common = _common_classes([split for split in splits if split])
    routes = [_route(node, split, firsts[node], common) for node, split in enumerate(splits)]
    return Nodes(
        np.array(parent),
        np.array(depth),
        np.array(weights),
        np.array([split.column if split else -1 for split in splits]),
        np.array([split.log_p if split else np.nan for split in splits]),
        common,
        np.cumsum([0, *map(len, routes[:-1])], dtype=np.uint32),
        np.concatenate(routes).astype(np.uint32),
    )


@dataclass(kw_only=True, eq=False, repr=False)
class RuleTree(Classifier):
    """A tree whose score is the share of landslides among a leaf's sites. Weights count as sites.

    A category that a node never saw stops there, and takes that node's share.
    """

    max_depth: int | None = 3
    min_samples_split: float = 10
    min_samples_leaf: float | None = None
    alpha_split: float = 0.05

    def _splitter(self, sites: Sites) -> Splitter:
        raise NotImplementedError

    def _fit(self, sites: Sites) -> None:
        for key, level in self.get_params().items():
            if key.startswith("alpha") and not 0 < level <= 1:
                raise InputError(
                    f"{key} is {level}. Give a significance level, above 0 and up to 1."
                )
        if self.max_depth is not None and self.max_depth < 1:
            raise InputError(f"max_depth is {self.max_depth}. Give 1 or more, or none at all.")
        leaf = self.min_samples_leaf
        if leaf is None:
            leaf = max(LEAF_SHARE * sites.weight.sum(), LEAF_SITES)
        splitter = self._splitter(sites)

        def significant(rows: np.ndarray, leaf: float) -> Split | None:
            split = splitter(rows, leaf)
            return split if split and min(split.log_p, 0) <= math.log(self.alpha_split) else None

        max_depth = self.max_depth or math.inf
        self.nodes_ = grow(sites, significant, max_depth, self.min_samples_split, leaf)

    def _probability(self, block: np.ndarray) -> np.ndarray:
        return self.nodes_.score.take(self.nodes_.reached(block))

    def apply(self, X: object) -> np.ndarray:
        """The node at which each row ends, or NaN for a row with a missing value."""
        return self._over_blocks(X, lambda block: self.nodes_.reached(block))

    def rule_table(self, names: ClassNames | None = None) -> pd.DataFrame:
        """A row a node, each followed by its branches. `names` is {factor: {code: name}}.

        `condition` leads from the parent to the node, and `rule` from the root. A node that is no
        leaf has the factor that it is `split_on`, and the adjusted `p_value` of that split.
        """
        check_is_fitted(self)
        nodes, factors = self.nodes_, factor_names(self)
        conditions, rules, paths = ["all sites"], ["all sites"], [[0]]
        for node, parent in enumerate(nodes.parent.tolist()[1:], 1):
            conditions.append(self._condition(node, parent, names))
            rules.append(f"{rules[parent]} and {conditions[node]}" if parent else conditions[node])
            paths.append([*paths[parent], node])
        table = pd.DataFrame(
            {
                "node": np.arange(len(rules)),
                "parent": nodes.parent,
                "depth": nodes.depth,
                "condition": conditions,
                "rule": rules,
                "sites": nodes.sites.sum(axis=1),
                "landslides": nodes.sites[:, 1],
                "score": nodes.score,
                "leaf": nodes.column < 0,
                "split_on": [factors[column] if column >= 0 else None for column in nodes.column],
                "p_value": np.exp(np.minimum(nodes.log_p, 0)),
            }
        )
        return table.iloc[sorted(range(len(paths)), key=paths.__getitem__)].reset_index(drop=True)

    def rules(self, names: ClassNames | None = None) -> str:
        """The tree as indented text, for `print`."""
        return "\n".join(
            f"{'    ' * row.depth}{row.condition}: {row.score:.3f} of {row.sites:,.0f} sites"
            for row in self.rule_table(names).itertuples()
        )

    def _condition(self, node: int, parent: int, names: ClassNames | None) -> str:
        nodes = self.nodes_
        column = int(nodes.column[parent])
        classes, factor = nodes.classes[column], factor_names(self)[column]
        own = np.flatnonzero(nodes.route[nodes.start[parent] :][: classes.slots] == node)
        if classes.kind != "continuous":
            called = class_names(self, column, classes, names)
            return f"{factor} in {{{', '.join(called[slot] for slot in own)}}}"
        low = f"{classes.edges[own[0] - 1]:.7g}" if own[0] else None
        high = f"{classes.edges[own[-1]]:.7g}" if own[-1] < len(classes.edges) else None
        if low and high:
            return f"{low} < {factor} <= {high}"
        return f"{factor} > {low}" if low else f"{factor} <= {high}"
