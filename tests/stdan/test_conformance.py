"""Against the output of the authors' own network on repeatable weights."""

import csv
import zlib

import numpy as np
import pytest
import torch
from support.shared import SHARED, needs_shared

from equiscale.models.files import load_model
from equiscale.models.stdan.alignment import Angles
from equiscale.sphere.coordinates import latitudes

pytestmark = needs_shared
TOLERANCE = 2e-4


@pytest.fixture(scope="module")
def expected():
    return np.load(SHARED / "conformance" / "stdan.npz")


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    weights = {}
    with (SHARED / "conformance" / "stdan-keys.csv").open() as table:
        for row in csv.DictReader(table):
            shape = [int(side) for side in row["shape"].split("x")]
            values = np.random.RandomState(zlib.crc32(row["key"].encode())).standard_normal(shape)
            weights[row["key"]] = torch.from_numpy(values * float(row["scale"] or 0)).float()
    path = tmp_path_factory.mktemp("released") / "stdan.ckpt"
    torch.save({"meta": {"iter": 1}, "state_dict": weights, "optimizer": {"generator": {}}}, path)
    network = load_model(path).network
    path.unlink()
    return network


def frames_of(pictures):
    return (torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255).split(1)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=0, atol=TOLERANCE)


def test_flow_at_a_size_that_needs_resizing(network, expected):
    flow = network.flow(*frames_of(expected["odd_input"])[:2], False)
    assert_close(flow.squeeze(), expected["odd_flow"].squeeze())


@pytest.mark.slow
def test_every_stage_matches(network, expected):
    frames = frames_of(expected["input"])
    flows = network.flows(frames, False)
    assert_close(torch.cat(flows.to_next), expected["flow_to_next"])
    assert_close(torch.cat(flows.to_previous), expected["flow_to_previous"])

    angles = Angles(latitudes(64).float()[:, None].expand(1, 1, 64, 96), torch.zeros(1, 1, 64, 96))
    assert_close(
        network.spatial.offsets(network.spatial.encode(angles), False)[0, ..., ::19], expected["sa_raw"]
    )

    states = network.propagate(frames, flows, angles, False)
    assert_close(torch.stack([torch.cat(clip) for clip in states])[:, :, ::12, ::7, ::5], expected["states"])

    estimates = network.estimate(frames, states, False, only_current=False)
    output = torch.cat([torch.cat(three, 1) for three in estimates])
    assert_close(output[:, :, expected["rows"]][..., expected["cols"]], expected["output"])
