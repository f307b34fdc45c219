"""One handler for each Lambda function."""

import gc

# Importing makes almost no garbage, and looking for it slows a cold start. `start_up` ends this.
gc.disable()
