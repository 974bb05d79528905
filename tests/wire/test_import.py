"""What importing the protocol does to a process."""

import subprocess
import sys

CODE = """
import sys, mineclawd_net.wire.frames
print("asyncio" in sys.modules, sys.get_lazy_imports(), sys.get_lazy_imports_filter())
breakpoint()
"""


def test_asyncio_is_left_out_and_the_debugger_still_works():
    said = subprocess.check_output([sys.executable, "-c", CODE], input="p 6 * 7\ncontinue\n", text=True)
    assert said.startswith("False normal None") and "(Pdb) 42" in said
