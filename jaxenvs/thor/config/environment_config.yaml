# The configuration that is used when no file is given. docs/environments/thor.md lists every key.
version: 1
seed: 1

action_modifiers:
  stationary_placement: true

tasks:
  task_blueprints:
    - task_type: PlaceIn
      args: {placed_object_type: Mug, receptacle_type: CounterTop}
      scenes: [Kitchen, LivingRoom, Bedroom, Bathroom]
    - task_type: PlaceWithMoveableRecepIn
      args:
        placed_object_type: Apple
        pickupable_receptacle_type: Plate
        receptacle_type: CounterTop
      scenes: [Kitchen, LivingRoom, Bedroom, Bathroom]
