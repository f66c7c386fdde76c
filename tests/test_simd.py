import platform
import re

import numba
import numpy as np
import pytest

from vicinal.collective.default import cells


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
def test_the_gates_compile_to_packed_instructions_alone():
    fire = numba.njit(error_model="numpy")(cells.fire.py_func)
    table = np.zeros((1, 2 * cells.WIDTH), np.float32)
    fire(table, table.copy(), cells.KEEP_ALL, 0, table.copy(), True)
    arithmetic = re.findall(r"\bv?(?:mul|div|add|fmadd\d+)([ps])s\b", fire.inspect_asm(fire.signatures[0]))
    assert set(arithmetic) == {"p"}
