"""The static estimate of neon's inner loops."""

import shutil
import subprocess
import sys

from harness import ROOT, require


def test_the_product_loops_reach_the_target_without_spills():
    require(shutil.which("aarch64-linux-gnu-gcc"), "the package gcc-aarch64-linux-gnu")
    require(shutil.which("llvm-mca-19"), "llvm-mca-19, of the package llvm-19")
    script = ROOT / "scripts" / "neon_gemm_estimate.py"
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "f32_gemm_6x12" in result.stdout
    assert "f16_gemm_6x24" in result.stdout
    assert "block_tile_32 i8mm" in result.stdout
