"""Every process of the tests starts with this.

Collecting garbage during PyTorch's and Transformers' imports, and again at exit, would take a third
of a short command's time.
"""

import atexit
import gc

gc.set_threshold(100_000, 20, 100)
atexit.register(gc.freeze)
