"""The geometric stage: the BVH, one triangle test, and the walks that use them."""
