"""Scoring every window of a slide exactly, to find all matches or to draw them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Floats, Ints
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.index.ladder import Rung, rungs
from cbir_ray.search import fine
from cbir_ray.search.mean_shift import merge
from cbir_ray.search.probe import Probe

_PROMISING = 0.6
"""The share of the threshold that a window needs before the fine stage tries to improve on it."""

_REFINED_AT_ONCE = 512
_PIXELS_PER_WINDOW = 24


class Judge(NamedTuple):
    probe: Probe
    scores: Callable[[Floats], Doubles]

    def __call__(self, slide: SlideRecord, boxes: Boxes | Doubles, vectors: Floats) -> Doubles:
        fit = self.probe.size.fit(boxes, np.array([slide.mpp or 0], np.float32))
        return self.scores(vectors * fit[:, None])


def matches(
    shard: Shard, slide: SlideRecord, judge: Judge, threshold: float
) -> tuple[Boxes, Doubles]:
    """The box and score of each object that reaches the threshold, best first."""
    boxes, scores = [np.zeros((0, 4), np.int64)], [np.zeros(0)]
    for rung, rough in _scored(shard, slide, judge):
        for found, score in _refined(shard, slide, judge, rung, rough, threshold):
            boxes.append(found[score >= threshold])
            scores.append(score[score >= threshold])
    every, score = np.concatenate(boxes), np.concatenate(scores)
    best = merge(np.zeros(len(every), np.int64), every, score).best
    return every[best], score[best]


def heat(
    shard: Shard, slide: SlideRecord, judge: Judge, threshold: float, size: tuple[int, int]
) -> Floats:
    """A picture of the whole slide, in which each pixel has the best score of the windows there."""
    maps, picture = shard.index.maps(slide.maps), np.zeros(size[::-1], np.float32)
    for rung, scores in _scored(shard, slide, judge):
        boxes = rung.boxes(maps)
        for found, score in _refined(shard, slide, judge, rung, scores, threshold):
            boxes, scores = np.vstack([boxes, found]), np.r_[scores, score]
        # Drawing at a few pixels to a window keeps the kernels small, whatever the picture's size.
        zoom = min(size[0] / slide.width, _PIXELS_PER_WINDOW / boxes[0, 2])
        drawn = np.ceil(np.array([slide.width, slide.height]) * zoom).astype(int)
        x, y = np.minimum((boxes[:, :2] + boxes[:, 2:] / 2) * zoom, drawn - 1).astype(int).T
        layer = np.zeros(drawn[::-1], np.float32)
        np.maximum.at(layer, (y, x), scores.astype(np.float32))
        across = max(3, int(0.8 * boxes[0, 2] * zoom) | 1)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (across, across))
        spread = cv2.GaussianBlur(cv2.dilate(layer, disc), (0, 0), across / 10)
        picture = np.maximum(picture, cv2.resize(spread, size))
    return picture


def _scored(shard: Shard, slide: SlideRecord, judge: Judge) -> Iterator[tuple[Rung, Doubles]]:
    maps, how = shard.index.maps(slide.maps), shard.recipe(slide.profile)
    ladder = list(rungs(maps))
    octaves = np.log2([[rung.boxes(maps, slice(1))[0, 2] for rung in ladder]], dtype=np.float32)
    (nearby,) = judge.probe.size.near(octaves, np.array([slide.mpp or 0], np.float32))
    for rung, near in zip(ladder, nearby, strict=True):
        if near:
            scores = [
                judge(slide, part.boxes(maps), shard.index.rung_vectors(how, slide, part))
                for part in rung.parts()
            ]
            yield rung, np.concatenate(scores)


def _refined(
    shard: Shard, slide: SlideRecord, judge: Judge, rung: Rung, rough: Doubles, threshold: float
) -> Iterator[tuple[Boxes, Doubles]]:
    """The boxes and scores that the fine stage makes of a rung's promising windows."""
    maps, how = shard.index.maps(slide.maps), shard.recipe(slide.profile)
    peaks = _peaks(rung, rough, _PROMISING * threshold)
    for part in rung._replace(corners=rung.corners[peaks]).parts(_REFINED_AT_ONCE):
        zeros = np.zeros(len(part.corners), np.int64)
        found, vectors, _ = fine.refine(
            shard.index, how, judge.probe, [slide], zeros, zeros + rung.level, part.boxes(maps)
        )
        yield found, judge(slide, found, vectors)


def _peaks(rung: Rung, scores: Doubles, least: float) -> Ints:
    """The windows that reach `least`, and that no neighbour of their own size beats."""
    good = np.flatnonzero(scores >= least)
    x, y = ((rung.corners[good] + 1) // 2 + 1).T
    places = y << 32 | x
    order = np.argsort(places)
    places, good = places[order], good[order]
    peak = np.ones(len(good), np.bool_)
    for step in ((down << 32) + across for down in (-1, 0, 1) for across in (-1, 0, 1)):
        beside = np.minimum(np.searchsorted(places, places + step), len(places) - 1)
        peak &= (places[beside] != places + step) | (scores[good[beside]] <= scores[good])
    return good[peak]
