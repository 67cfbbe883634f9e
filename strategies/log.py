"""Our log, a child of Flower's so that it appears wherever Flower's does."""

import logging

logger = logging.getLogger("flwr.fedsieve")
