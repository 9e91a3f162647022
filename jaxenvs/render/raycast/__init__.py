"""The ray caster's stages: posing shapes, finding what each ray hits, and shading it."""
