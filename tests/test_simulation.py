"""The simulator, against geometry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dronesift.classes import RENDERED_CLASSES
from dronesift.simulation.actors import Actor
from dronesift.simulation.bodies import blob, paint, view
from dronesift.simulation.camera import through_a_camera
from dronesift.simulation.flyers import FLYERS, bird, multicopter
from dronesift.simulation.ground import GROUND
from dronesift.simulation.scenery import in_wind, sky
from dronesift.simulation.scenes import Stage, cluttered_scene, flying_scene

TIMES = np.array([-8, -2, 0, 2, 8]) / 30


def painted(part, transform):
    picture = np.zeros((80, 80, 3), np.float32)
    paint(picture, np.array([part], float), np.ones((1, 3)), transform, 40.3, 39.6, 0.0)
    return picture[..., 0]


@given(
    radii=st.tuples(*[st.floats(0.3, 1)] * 3),
    pose=st.tuples(*[st.floats(-3, 3)] * 4),
    scale=st.floats(2, 30),
)
def test_an_ellipsoid_covers_the_area_of_its_shadow(radii, pose, scale):
    rotation = view(*pose)
    area = np.pi * scale**2 * np.prod(radii) * np.linalg.norm(rotation[2] / radii)
    cover = painted(blob((0, 0, 0), radii), scale * rotation)
    assert cover.sum() == pytest.approx(area, rel=0.08)
    centre = [np.average(axis + 0.5, weights=cover) for axis in np.indices(cover.shape)]
    assert centre == pytest.approx([39.6, 40.3], abs=0.25)


def test_up_is_up_and_what_is_nearer_hides_what_is_behind():
    assert view(0, 0, 0, 0) @ (0, 0, 1) == pytest.approx([0, -1, 0])
    near, far = blob((0, -2, 0), (1, 1, 1)), blob((0, 2, 0), (2, 2, 2))
    picture, colours = np.zeros((40, 40, 3), np.float32), np.array([[9.0] * 3, [200] * 3])
    paint(picture, np.array([near, far], float), colours, 5 * view(0, 0, 0, 0), 20.0, 20.0, 0.0)
    assert picture[20, [20, 27], 0] == pytest.approx([9, 200], abs=1)


@pytest.mark.parametrize("kind", [*FLYERS, *GROUND], ids=lambda kind: kind.build.__name__)
@pytest.mark.parametrize("span", [3, 30, 300])
def test_a_body_has_the_size_that_is_asked_for_and_lies_in_its_box(kind, span):
    side, rng = 2 * span + 10, np.random.default_rng(span)
    actor, picture = (
        Actor(kind, np.full(2, side / 2), span, rng),
        np.zeros((side, side, 3), np.float32),
    )
    actor.light("thermal", 0, rng)
    x, y, width, height = actor.draw(picture, 0)
    assert (max(width, height), x + width / 2, y + height / 2) == pytest.approx(
        (span, side / 2, side / 2)
    )
    assert (
        picture[int(y) : int(y + height) + 1, int(x) : int(x + width) + 1].sum()
        > 0.75 * picture.sum()
        > 0
    )


def test_birds_change_shape_and_multicopters_do_not():
    def change(build):
        bodies = (build(np.random.default_rng(seed)) for seed in range(20))
        return np.median([abs(body(0) - body(1 / 15)).max() for body in bodies])

    assert change(multicopter) == 0 and change(bird) > 0.2


@pytest.mark.parametrize("scene", [flying_scene, cluttered_scene])
def test_a_scene_depends_on_its_seed_alone(scene):
    def filmed(seed):
        rng = np.random.default_rng(seed)
        stage = Stage(48, TIMES, lambda: in_wind(sky((48, 48), rng), TIMES, 0, rng))
        film, boxes, _ = scene(stage, np.full(2, 24.0), 12, rng)
        assert np.isfinite(film).all() and boxes.shape[1:] == (5, 4)
        return through_a_camera(film, 40, rng).tobytes()

    films = [filmed(seed) for seed in range(150)]
    assert len(set(films)) == 150 and films[:20] == [filmed(seed) for seed in range(20)]


@given(seed=st.integers(0, 10_000), contrast=st.floats(16, 100))
def test_a_camera_leaves_an_object_in_sight(seed, contrast):
    film = np.full((5, 48, 48, 3), 130, np.float32)
    film[:, 21:27, 21:27] -= contrast
    seen = through_a_camera(film, contrast, np.random.default_rng(seed))[2].mean(2)
    assert abs(seen[22:26, 22:26].mean() - seen[:12].mean()) > 3 * seen[:12].std()


def test_the_rendered_classes_are_those_of_the_flyers():
    assert {kind.label for kind in FLYERS} == set(RENDERED_CLASSES)
