"""Other instruction sets. `make test-targets` runs all the search tests on them."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from nearkin import Index
from nearkin.kernels import tile
from nearkin.kernels.linear import project
from tests import oracle

AVX2 = "haswell", "+avx2,+fma"
AVX512 = "skylake-avx512", "+avx2,+fma,+avx512f,+avx512bw,+avx512dq,+avx512vl"


@pytest.mark.parametrize("queries", [3, 6, 12])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_every_cpus_tile_shape_runs_on_this_one(metric, queries, monkeypatch):
    monkeypatch.setattr(tile, "queries_in_registers", lambda: queries)
    data = np.random.default_rng(queries).normal(size=(1040, 150))
    found = Index(data[40:], metric).search(data[:40], 5)
    np.testing.assert_array_equal(found, oracle.search(data[:40], data[40:], 5, metric))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs LLVM's x86 back end")
@pytest.mark.parametrize(("target", "register"), [(AVX2, "ymm"), (AVX512, "zmm")])
def test_the_tile_compiles_to_byte_products_in_whole_registers(target, register):
    script = """
from nearkin.kernels import routines, tile
variant = {"norm": 0, "queries": tile.queries_in_registers(), "one_run": True}
print(routines.trace(tile.scan_rows.emit, "tile", variant).get_asm_str())
"""
    environment = os.environ | {"NUMBA_CPU_NAME": target[0], "NUMBA_CPU_FEATURES": target[1]}
    code = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    products = [line for line in code.splitlines() if "vpmaddubsw" in line]
    assert len(products) >= 12
    assert all(register in line for line in products)
    assert "vpmulld" not in code


def test_projection_gives_a_row_the_same_bits_in_any_batch():
    rng = np.random.default_rng(0)
    rows, matrix = rng.normal(size=(50, 23)), rng.normal(size=(23, 11))
    np.testing.assert_allclose(project(rows, matrix), rows @ matrix)
    np.testing.assert_array_equal(project(rows[33:34], matrix), project(rows, matrix)[33:34])
