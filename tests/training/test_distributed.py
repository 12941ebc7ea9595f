import subprocess
import sys

import pytest
import torch
from support.training import STDAN_RECIPE, write_recipe

from equiscale import train
from equiscale.models.files import load_model

# Rounding in bfloat16 depends on the batch, and SOAP's rotations would magnify what is left.
CHANGES = ["optimiser.mixed_precision=false", 'optimiser.kind="adam"']


@pytest.mark.slow
@pytest.mark.skipif(not torch.distributed.is_available(), reason="this PyTorch has no distributed engine")
def test_two_processes_train_the_model_that_one_does(tmp_path, photos):
    recipe = write_recipe(tmp_path, STDAN_RECIPE)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = ["-m", "equiscale", "train", recipe, "--data", photos, "-o", tmp_path / "two", "--device=cpu"]
    done = subprocess.run(
        [*launcher, *command, *(f"--set={change}" for change in CHANGES)],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Step 6") == 1

    one = train(recipe, data=photos, output=tmp_path / "one", changes=CHANGES, device="cpu")
    ours, theirs = (
        load_model(path).network.state_dict() for path in (one.model, tmp_path / "two" / one.model.name)
    )
    assert ours["head.last.weight"].abs().max() > 1e-3
    torch.testing.assert_close(theirs, ours, atol=5e-5, rtol=0)
