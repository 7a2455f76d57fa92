from dataclasses import dataclass

import numpy as np
import pytest

from densefit import ModelFileError, Network, load

X = np.random.default_rng(0).normal(size=(5, 2))


class Wave:
    def __init__(self, frequency=1.0):
        self.frequency = frequency

    def __call__(self, z):
        return np.sin(self.frequency * z)


@dataclass(frozen=True)
class SavedWave(Wave):
    frequency: float = 1.0


def test_a_class_cannot_stand_for_an_object_whose_settings_were_not_saved(tmp_path):
    net = Network([2, 3, 1], Wave(3.0))
    net.save(tmp_path / "m")
    with pytest.raises(ModelFileError, match="settings were not saved"):
        load(tmp_path / "m", [Wave])
    np.testing.assert_array_equal(load(tmp_path / "m", [Wave(3.0)]).predict(X), net.predict(X))


@pytest.mark.parametrize("given", [SavedWave, SavedWave(2.0)])
def test_each_layer_gets_its_saved_settings(given, tmp_path):
    net = Network([2, 3, 3, 1], [SavedWave(2.0), SavedWave(3.0)])
    net.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m", [given]).predict(X), net.predict(X))
