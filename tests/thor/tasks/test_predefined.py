from envs_thor_bridge import make_task

PLACED = "placed_object_type receptacle_type"
MAXIMA = {
    f"PlaceIn {PLACED}": 4,
    f"PlaceNSameIn {PLACED}": 4,
    f"PlaceCleanedIn {PLACED}": 10,
    f"PlaceHeatedIn {PLACED}": 10,
    f"PlaceCooledIn {PLACED}": 9,
    f"PlaceWithMoveableRecepIn {PLACED} pickupable_receptacle_type": 8,
    "PlaceTwoIn object_type_1 object_type_2 receptacle_type": 8,
    "PlaceInFilledSink placed_object_type": 5,
    "Place3InFilledSink placed_object_type_1 placed_object_type_2 placed_object_type_3": 13,
    "Toggle toggled_object_type": 1,
    "Cook cooked_object_type": 6,
    "BringClose object_type_1 object_type_2": 4,
    "LookInLight looked_at_object_type": 6,
    **{"PourCoffee": 5, "WatchTV": 3, "PrepareMeal": 24, "WashCutlery": 13, "CleanUpKitchen": 16},
    **{"RelaxOnSofa": 11, "ClearDiningTable": 17, "CleanUpLivingRoom": 16, "ReadBookInBed": 8},
    **{"DoHomework": 10, "CleanUpBedroom": 20, "SetupBath": 9, "CleanToilets": 10},
    **{"CleanUpBathroom": 20, "PileUpDishes": 12, "ArrangeCutlery": 16, "PrepareMealOld": 27},
    **{"DoHomeworkOld": 11, "ExtendedPrepareMeal": 30, "ExtendedRelaxOnSofa": 12},
    **{"ExtendedReadBookInBed": 9, "ExtendedSetupBath": 13},
}


def test_the_maxima_of_the_predefined_tasks():
    for call, maximum in MAXIMA.items():
        name, *args = call.split()
        assert make_task(name, **dict.fromkeys(args, "Mug")).max_advancement == maximum, name
