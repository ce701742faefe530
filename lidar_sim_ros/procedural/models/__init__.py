"""The meshes that streets are made of, in metres. `kit` lists them.

A model has its origin on the ground and faces +x.
"""
