"""Describing a scene, compiling it for MuJoCo, and finding where its parts are."""
