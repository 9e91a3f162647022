import sys
from pathlib import Path

# The scripts import one another as a script's neighbours.
sys.path.append(str(Path(__file__).parents[2] / "bench"))
