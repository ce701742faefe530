"""The geometric stage: the BVH, one triangle test, and the traversals that use them."""
