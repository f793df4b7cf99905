"""`python peak_memory.py FILE COMMAND...`: runs the command, and writes its peak memory in bytes to the file."""

import resource
import subprocess
import sys
from pathlib import Path

code = subprocess.call(sys.argv[2:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
Path(sys.argv[1]).write_text(str(peak * (1 if sys.platform == "darwin" else 1024)))
sys.exit(code)
