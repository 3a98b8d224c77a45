"""Random streets, yards, rooms and heaps of things, laid out ahead of a viewer at the origin."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sdsm_ros.simulation.painting import Light
from sdsm_ros.simulation.shapes import BALL, BUILDING, Shape
from sdsm_ros.simulation.things import Builder, Random, log_uniform

Thing = Callable[[Builder], None]
_OUTDOORS = Builder.tree, Builder.tree, Builder.bush, Builder.bush, Builder.pole, Builder.fence
_INDOORS = Builder.table, Builder.table, Builder.shelves, Builder.crate, Builder.crate
_GROUND_M = 0.002  # a floor lies this far above the renderer's own road


class Scenery(NamedTuple):
    shapes: list[Shape]
    light: Light
    eye_m: float  # a fitting height for the camera
    speed: float  # and for its vehicle, in m/s
    tilt: float = 0.0  # how far it looks down, in radians


def street(random: Random) -> Scenery:
    build = Builder(random)
    _floor(build, 400, 400, base=(build.between(60, 150),) * 3)
    # The road runs along its own x, past the viewer, and may bend.
    heading, bend = random.normal(0, 0.12), random.normal(0, 0.003)
    if build.chance(0.25):  # as a camera to the side sees it
        heading, bend = build.between(-1.6, 1.6), 0

    def beside(x: float, y: float, turn: float = 0, z: float = 0, speed: float = 0) -> Builder:
        cos, sin, y = math.cos(heading), math.sin(heading), y + bend * x * x
        yaw = heading + 2 * bend * x + turn
        return build.at(cos * x - sin * y, sin * x + cos * y, yaw, z, speed)

    def along(first: float, least: float, most: float) -> list[float]:
        places = first + np.cumsum(random.uniform(least, most, int(140 / least)))
        return [*places[places < 110].tolist()]

    for side in (-1, 1):
        kerb, built_up = log_uniform(random, 2.5, 12), random.choice([0.1, 0.6, 0.95])
        front, verge = kerb + log_uniform(random, 2, 18), build.look(0.4)
        for x in np.arange(-15.0, 110, 15):
            beside(x, side * (kerb + 20)).part((0, 0, 0), (17, 40, 0.12), verge)
        for x in along(0, 4, log_uniform(random, 5, 40)):  # no real verge is flat
            _mound(beside(x, side * (kerb + build.between(4, 20))), build.between(3, 12))
        for x in along(0, 2, log_uniform(random, 3, 60)):
            beside(x, side * (front + build.between(-1, 1))).bush()
        for x in along(-25, 9, 20):
            if build.chance(built_up):
                _house(beside(x, side * (front + 5 + build.between(0, 3))))
            else:
                _one_of(beside(x, side * (front + build.between(0, 25))), _OUTDOORS[:4])
        for x in along(-8, 1, log_uniform(random, 4, 20)):
            things = *_OUTDOORS, Builder.pole, Builder.person, Builder.crate
            _one_of(beside(x, side * build.between(kerb + 0.5, front), z=0.12), things)
        for x in along(-8, 5, log_uniform(random, 6, 60)):
            beside(x, side * max(kerb - 0.9, 2.5), random.normal(0, 0.04)).car()
        for x in along(-5, 6, 12)[:6]:
            marking = build.look(base=(210, 210, 200))
            beside(x, side * 1.8).part((0, 0, 0), (3, 0.14, 2 * _GROUND_M), marking)
    for _ in range(random.integers(7)):
        mover = Builder.car if build.chance(0.7) else Builder.person
        speed = random.normal(0, 6 if mover is Builder.car else 1)
        x, y = log_uniform(random, 7, 70), random.normal(0, 3)
        mover(beside(x, y, random.normal(0, 0.3), 0, speed))
    _horizon(build, 45, 110)
    return Scenery(build.shapes, _daylight(random), build.between(1.2, 2), build.between(0, 14))


def yard(random: Random) -> Scenery:
    build, far = Builder(random), log_uniform(random, 14, 80)
    _floor(build, 400, 400)
    things = *_OUTDOORS, Builder.car, Builder.car, Builder.person, Builder.crate, Builder.table
    for _ in range(random.integers(15, 70)):
        _one_of(_ahead(build, 4.5 + far * random.random() ** 1.3), things)
    for distance in random.uniform(0.3, 1.4, random.integers(9)) * far:
        _mound(_ahead(build, distance), 0.6 * distance)
    _horizon(build, far, 1.5 * far)
    light = _daylight(random)
    return Scenery(build.shapes, light, log_uniform(random, 0.4, 2), build.between(0, 3))


def room(random: Random) -> Scenery:
    """From a corridor to a warehouse."""
    build, length = Builder(random), log_uniform(random, 4, 35)
    width = length * log_uniform(random, 0.2, 1.2) + 1.5
    height = 2.4 + length * build.between(0, 0.2)
    yaw, aside = random.normal(0, 0.35), width * build.between(-0.3, 0.3)

    def inside(x: float, y: float, turn: float = 0, z: float = 0, speed: float = 0) -> Builder:
        cos, sin, y = math.cos(yaw), math.sin(yaw), y + aside
        return build.at(cos * x - sin * y, sin * x + cos * y, yaw + turn, z, speed)

    _floor(inside(0, 0), 400, 400)
    inside(0, 0, z=height).block(2 * length, width, 0.1)
    inside(length, 0).block(0.1, width, height)
    for side in (-1, 1):
        inside(0, side * width / 2).block(2 * length, 0.1, height)
        for _ in range(random.integers(7)):  # pillars, doors, pictures and cupboards
            inside(build.between(2, length), side * width / 2, z=random.choice([0, 0, 1]))
            build.block(build.between(0.3, 2), log_uniform(random, 0.11, 1), build.between(0.6, 3))
    for _ in range(int(build.between(3, 8) * length**0.6)):
        x, y = build.between(2.2, length), width * build.between(-0.5, 0.5)
        turn = random.integers(2) * math.pi / 2
        turn += random.normal(0, 0.4) if build.chance(0.3) else 0
        if build.chance(0.1):
            inside(x, y, build.between(0, math.tau), speed=build.between(0, 1.4)).person()
        else:
            _one_of(inside(x, y, turn), (*_INDOORS, Builder.pole, Builder.plant))
    eye_m = log_uniform(random, 0.25, 1.6)
    return Scenery(build.shapes, _lamplight(random), eye_m, build.between(0, 1.5), 0.08 * eye_m)


def heap(random: Random) -> Scenery:
    """Things at every angle and height, before a wall. It has many outlines and few planes."""
    build, far = Builder(random), log_uniform(random, 2.5, 12)
    near, eye_m = far / build.between(1.6, 4), far * build.between(0.1, 0.3)
    _floor(build, 400, 400)
    build.at(far, 0, random.normal(0, 0.3)).block(0.1, 4 * far, 2 * far)
    for _ in range(random.integers(20, 110)):
        distance = log_uniform(random, near, far)
        foot = 0, 0, max(eye_m + distance * build.between(-0.6, 0.3), 0)
        size = distance * log_uniform(random, 0.05, 0.4)
        if build.chance(0.05):
            _ahead(build, distance).leaves(foot, (size, size, size))
        else:
            _ahead(build, distance).item(foot, size, tumbled=build.chance(0.5))
    return Scenery(build.shapes, _lamplight(random), eye_m, 0, build.between(0, 0.3))


def _one_of(build: Builder, things: Sequence[Thing]) -> None:
    things[int(build.random.integers(len(things)))](build)


def _ahead(build: Builder, distance: float) -> Builder:
    bearing, yaw = build.between(-0.8, 0.8), build.between(0, math.tau)
    return build.at(distance * math.cos(bearing), distance * math.sin(bearing), yaw)


def _floor(build: Builder, length: float, width: float, base: tuple | None = None) -> None:
    build.part((0, 0, _GROUND_M - 1), (length, width, 1), build.look(0.3, base))


def _mound(build: Builder, size: float) -> None:
    height = size * log_uniform(build.random, 0.03, 0.4)
    if build.chance(0.4):  # of weeds
        build.leaves((0, 0, -0.5 * height), (size, 0.7 * size, height))
    else:
        build.part((0, 0, -0.6 * height), (1.5 * size, size, height), build.look(0.5), form=BALL)


def _house(build: Builder) -> None:
    size = build.between(7, 20), build.between(7, 11), build.between(3, 14)
    look = build.look(0.7) | ({"finish": BUILDING} if build.chance(0.5) else {})
    build.part((0, 0, 0), size, look)
    for _ in range(build.random.integers(4)):  # porches and bays
        foot = size[0] * build.between(-0.5, 0.5), 0, build.random.choice([0, 2.5])
        bay = build.between(0.4, 4), size[1] + build.between(0.2, 3), build.between(0.3, 3)
        build.part(foot, bay, look if build.chance(0.5) else build.look())


def _horizon(build: Builder, near: float, far: float) -> None:
    for _ in range(build.random.integers(3, 16)):
        _one_of(_ahead(build, build.between(near, far) + 8), (_house, Builder.tree, Builder.tree))


def _daylight(random: Random) -> Light:
    bearing, rise = random.uniform((0, 0.3), (math.tau, 1.3))
    power = random.choice([0.15, 0.5, 1.0])
    level = power * math.cos(rise)
    sun = level * math.cos(bearing), level * math.sin(bearing), power * math.sin(rise)
    return Light(0.9 - 0.55 * power, sun)


def _lamplight(random: Random) -> Light:
    x, y, z = random.uniform((-0.5, -0.3, 0.1), (0, 0.3, 0.5)).tolist()
    return Light(random.uniform(0.5, 0.9), (x, y, z), shadow_m=1.0)
