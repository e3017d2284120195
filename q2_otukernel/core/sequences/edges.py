"""The edges of one marker's window: where the shortest run starts, and where it ends.

Reads of one run start together, at a primer, and end together: at the other primer, or
after a fixed number of bases. A side differs if the reads of some samples agree on an
edge, and the same stretch of the gene runs on past it in the reads of other samples.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from q2_otukernel.core.sequences.landmarks import UNPLACED, Words, overhangs
from q2_otukernel.core.sequences.occurrences import Occurrences

# Spacers and small indels move the edges of one run's reads by up to this many bases.
SLACK = 8
# Even the ends of whole amplicons differ by this many.
WOBBLE = 2
# The fraction of a sample's features that must agree on its edge, or on its length.
AGREEING = 0.8
# With fewer at exactly one place, the edge is where trimming fell, and not a primer.
_EXACT = 0.95
# The longest overhang that is taken to be as long in every read: an adapter and a primer.
_LONGEST_PRIMER = 60
# One sample is a run only in a study so small that it is this much of it.
_SHARE_OF_A_LONE_RUN = 0.2
# Reads were trimmed to one length if at most this fraction is a few bases off it.
_MOST_OFF_LENGTH = 0.005
# Amplicons of many lengths were trimmed if this fraction has the greatest.
_LEAST_TRIMMED = 0.3
# Spacers spread the starts of a sample's reads over at least this many bases.
_LEAST_STAGGER = 4
# And they do so in this fraction of the samples that start about there.
_LEAST_STAGGERED = 0.25
# A sample passes an edge if this fraction of its features show it, and few deny it.
_LEAST_PASSING, _PASSING_FOR_EACH_DENIAL = 0.2, 2
# Runs that were cut differently have no feature in common, but for strays.
_MOST_IN_COMMON = 0.1


class Edge(NamedTuple):
    """One side of the window, on which some samples' reads must be cut."""

    setters: np.ndarray  # a mask of the samples whose reads stop here
    marking: np.ndarray  # a mask of the features that show where
    trimmed: bool  # whether the setters' reads were all trimmed to one length
    exact: bool  # whether they stop at the very same base
    spread: bool  # whether some of their own reads pass the edge too


def is_run(samples: np.ndarray, voters: np.ndarray) -> bool:
    """Tell whether the samples of a mask are more than one that failed."""
    return samples.sum() >= min(2, max(_SHARE_OF_A_LONE_RUN * voters.sum(), 1))


@dataclass(frozen=True, eq=False)
class Marker:
    """The reads of one frame. Only ``voters``, a mask of samples, can set an edge."""

    everything: Occurrences
    placed: np.ndarray  # a mask of the features in the frame
    voters: np.ndarray
    words: Words
    coordinates: np.ndarray  # of each feature's two edges, rising inwards
    joined: np.ndarray  # a mask of the features that are mates joined by Ns

    @cached_property
    def held(self) -> Occurrences:
        return self.everything.among(self.placed)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.words.offsets)

    @cached_property
    def read_lengths(self) -> np.ndarray:
        """The one length of each sample's reads, or 0 if they vary or are mates."""
        usual = self.held.quantiles(self.lengths)
        even = self.held.share_near(self.lengths, usual, 0) >= AGREEING
        return np.where(even & (self.held.share(self.joined) < 0.5), usual, 0)

    def edge(self, side: int) -> Edge | None:
        """Return the innermost edge of a run that other samples' reads pass."""
        own = self.coordinates[:, side]
        places = self.held.quantiles(own)
        sharp = self.voters & (self.held.share_near(own, places, SLACK) >= AGREEING)
        staggered = self._staggered(own, places, sharp)
        if staggered.any():
            # The reads with the shortest spacer mark the edge.
            places[staggered] = _highest_common(self.held.values_in(staggered, own))
        at_primer = self.held.share_near(own, places, WOBBLE) >= AGREEING
        able = self.voters & (at_primer | staggered | (self.read_lengths > 0))
        exact = self.held.share_near(own, places, 0)
        for place in np.unique(places[able])[::-1]:
            setters = able & (places == place)
            trimmed = self._were_trimmed(setters)
            together = bool(exact[setters].mean() >= _EXACT)
            spread = (staggered & setters).any() or (trimmed and not together)
            # With a spacer for each sample, few samples have the same.
            nearby = able & (np.abs(places - place) <= SLACK)
            usual = np.median(places[self.voters])
            if np.mean(places[self.voters] == usual) > 0.5:
                nearby = setters
            if trimmed:
                nearby = nearby | self._trimmed_alike(setters, side)
            outer = self.voters & (places < place) | staggered & setters
            if not (outer.any() and is_run(nearby, self.voters)):
                continue
            off = self.placed & (np.abs(own - place) > (0 if spread else SLACK))
            # Off-target reads have no coordinates to tell their spacers by.
            unspaced = self.everything.held_by(setters & ~staggered)
            marking = (self.held.held_by(setters) | unspaced) & ~off
            edge = Edge(setters, marking, trimmed, together, spread)
            passing = outer & self._passing(edge, side)
            if not together:
                passing &= ~self._cut_alike(edge, side)
            # Where reads differ by a base or two within samples, so may whole samples.
            if not (trimmed or spread) and exact[nearby | passing].mean() < _EXACT:
                passing &= staggered | (places < place - WOBBLE - 1)
            others = passing | self.voters & ~able
            if passing.any() and (trimmed or self._is_apart(edge, side, others)):
                return edge
        return None

    def excess(self, edge: Edge, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's bases beyond an edge, and a mask of the rough counts."""
        beyond, distances = overhangs(self.words, np.flatnonzero(edge.marking), side)
        found = distances != UNPLACED
        seen, homes = self.everything.among(found), self.everything.homes
        usual = seen.quantiles(beyond)
        # A primer is as long in every read, also in one that shares no word near it.
        exactly, nearly = (seen.share_near(beyond, usual, by)[homes] for by in (0, WOBBLE))
        even = np.where(distances > SLACK, nearly, exactly) >= AGREEING
        even &= usual[homes] <= _LONGEST_PRIMER
        if edge.spread:
            beyond = np.where(even & ~found, usual[homes], beyond)
            return beyond.clip(0), np.zeros_like(found)
        plausible = np.abs(beyond - usual[homes]) <= SLACK + distances
        beyond = np.where(even & plausible, usual[homes], beyond)
        passing = (seen.share(beyond > 0) > 0.5) & ~edge.setters
        beyond = np.where(passing[homes], beyond.clip(0), 0)
        return beyond, found & (beyond > 0) & ((distances > 0) | (not edge.exact))

    def stop_short(self, edge: Edge, side: int) -> bool:
        """Tell whether a run's reads are ragged at a side, inside those at an edge."""
        marking = np.flatnonzero(self.held.held_by(edge.setters))
        beyond, _ = overhangs(self.words, marking, side)
        inside = self.held.among(beyond < 0)
        many = inside.richness >= _LEAST_PASSING * self.held.richness
        even = inside.share_near(beyond, inside.quantiles(beyond), SLACK) >= AGREEING
        return is_run(self.voters & many & ~even, self.voters)

    def _staggered(
        self, own: np.ndarray, places: np.ndarray, sharp: np.ndarray
    ) -> np.ndarray:
        """Mark the samples of the innermost run with spacers of many lengths."""
        spread = self.held.quantiles(own, 0.85) - self.held.quantiles(own, 0.15)
        uneven = sharp & (spread >= _LEAST_STAGGER - 1)
        uneven &= self.held.share_near(own, places, 0) <= 0.5
        if not uneven.any():
            return uneven
        nearby = sharp & (np.abs(places - places[uneven].max()) <= SLACK)
        return uneven & nearby & (uneven[nearby].mean() >= _LEAST_STAGGERED)

    def _were_trimmed(self, samples: np.ndarray) -> bool:
        """Tell trimmed reads from amplicons, among which a few always differ in length."""
        if np.mean(self.read_lengths[samples] > 0) < 0.5:
            return False
        usual = self.held.quantiles(self.lengths)
        near, exact = (self.held.share_near(self.lengths, usual, by) for by in (SLACK, 0))
        return np.mean((near - exact)[samples]) <= _MOST_OFF_LENGTH

    def _trimmed_alike(self, samples: np.ndarray, side: int) -> np.ndarray:
        """Mark the samples whose reads run as far from the same place, unless all do.

        Past a long indel, such reads stop at another place in each sample's own taxa.
        """
        origins = self.held.quantiles(self.coordinates[:, 1 - side])
        alike = self.voters & np.isin(origins, origins[samples]) & (self.read_lengths > 0)
        alike &= np.isin(self.read_lengths, self.read_lengths[samples])
        return alike & (self.voters & ~alike).any()

    def _cut_alike(self, edge: Edge, side: int) -> np.ndarray:
        """Mark the samples whose reads start with those at an edge, and are no longer.

        If those were trimmed, any that seem to pass them are of taxa with shorter genes.
        """
        lengths = self.held.values_in(self.voters, self.lengths)
        length = self.lengths[edge.marking].max(initial=0)
        if np.mean(lengths == length) < _LEAST_TRIMMED:
            return np.zeros_like(self.voters)
        origins = self.held.quantiles(own := self.coordinates[:, 1 - side])
        alike = np.abs(origins - np.median(origins[edge.setters])) < WOBBLE
        alike &= self.held.share_near(own, origins, 0) > 0.5
        return alike & (self.held.share(self.lengths > length) == 0)

    def _passing(self, edge: Edge, side: int) -> np.ndarray:
        """Mark the samples whose reads run on past an edge."""
        beyond, distances = overhangs(self.words, np.flatnonzero(edge.marking), side)
        found = distances != UNPLACED
        # Far from the last shared word, an overhang may be an indel. A base or two more
        # may be a taxon's own, unless the edge's very word follows them.
        near = distances <= np.where(beyond > WOBBLE + 1, SLACK + beyond, 0)
        shown = self.held.share(found & (beyond > 0) & near)
        denied = self.held.share(found & (beyond <= 0))
        return shown >= np.maximum(_LEAST_PASSING, _PASSING_FOR_EACH_DENIAL * denied)

    def _is_apart(self, edge: Edge, side: int, others: np.ndarray) -> bool:
        """Tell another run from samples of the same, which would hold the same features."""
        marking = edge.marking & self.placed
        theirs, everyones = (
            self.held.values_in(each, marking) for each in (others, self.voters)
        )
        if theirs.sum() <= _MOST_IN_COMMON * everyones.sum():
            return True
        # Among reads with spacers are those with none.
        own = self.coordinates[:, side]
        theirs = self.held.values_in(others & (self.held.share(marking) > 0), own)
        commonest = np.unique(theirs, return_counts=True)[1].max()
        near = np.abs(theirs - np.median(own[marking])) <= SLACK
        return commonest <= len(theirs) / 2 and near.mean() >= 1 - _MOST_IN_COMMON


def _highest_common(values: np.ndarray) -> int:
    """Return the highest value that is no stray."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts >= counts.max() / 5].max()
