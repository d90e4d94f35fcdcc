"""Synthetic data for trying fewsense without any files."""

import numpy as np

from fewsense.io.spectra import Spectra

# Positions in 1/cm from the Raman shift standards of ASTM E1840, each with a rough strength.
# fmt: off
_PEAKS = {
    "acetaminophen": {
        329.2: 1, 390.9: 2, 465.1: 1, 504.0: 1, 651.6: 2, 710.8: 1, 797.2: 2, 834.5: 1, 857.9: 4,
        968.7: 1, 1105.5: 1, 1168.5: 3, 1236.8: 3, 1278.5: 2, 1323.9: 4, 1371.5: 2, 1515.1: 1,
        1561.6: 2, 1648.4: 3,
    },
    "acetonitrile": {378.5: 2, 919.0: 3, 2253.7: 5, 2292.6: 1},
    "benzonitrile": {
        460.9: 2, 548.5: 1, 751.3: 1, 767.1: 1, 1000.7: 5, 1026.6: 1, 1177.9: 2, 1192.6: 2,
        1598.9: 3, 2229.4: 4,
    },
    "cyclohexane": {384.1: 1, 426.3: 1, 801.3: 5, 1028.3: 2, 1157.6: 1, 1266.4: 2, 1444.4: 2},
    "naphthalene": {513.8: 3, 763.8: 3, 1021.6: 2, 1147.2: 1, 1382.2: 5, 1464.5: 2, 1576.6: 2},
    "polystyrene": {
        620.9: 2, 795.8: 1, 1001.4: 5, 1031.8: 3, 1155.3: 1, 1450.5: 1, 1583.1: 1, 1602.3: 3,
    },
    "toluene": {521.7: 1, 786.5: 3, 1003.6: 5, 1030.6: 2, 1211.4: 1, 1605.1: 1},
}
# fmt: on


def synthetic_raman() -> Spectra:
    """Synthetic Raman spectra of seven substances, in 480 bins from 300 to 2,340 1/cm.

    Only the peaks' positions are real. Their heights and Lorentzian shapes are made up, so design
    a real instrument from measured spectra.
    """
    half_width, baseline = 6.0, 0.05
    edges = np.linspace(300, 2340, 481)
    axis = (edges[:-1] + edges[1:]) / 2
    values = [
        sum(strength**2 / (1 + ((axis - at) / half_width) ** 2) for at, strength in peaks.items())
        for peaks in _PEAKS.values()
    ]
    return Spectra(np.array(values) + baseline, list(_PEAKS), axis, "1/cm")
