"""The objects of generated rooms: their sizes, abilities and numbers, which are like iTHOR's."""

from itertools import combinations
from typing import NamedTuple

ROOMS = ("Kitchen", "LivingRoom", "Bedroom", "Bathroom")

_TRAITS = {
    "R": "receptacle",
    "P": "pickupable",
    "M": "moveable",
    "O": "openable",
    "T": "toggleable",
    "B": "breakable",
    "F": "canFillWithLiquid",
    "D": "dirtyable",
    "U": "canBeUsedUp",
    "C": "cookable",
    "S": "sliceable",
    "H": "isHeatSource",
    "K": "isColdSource",
    "o": "isOpen",
    "t": "isToggled",
    "f": "isFilledWithLiquid",
}

# Type; width, depth and height in centimetres; traits; the mean number in each kind of room; and
# where it goes: along a `wall`, in the `open`, `hung` at a height in centimetres, as `part` of
# other furniture, on one of the types named, or in whatever `takes` it.
# The traits are the usual model's, and those after a slash differ in other models. A `+` is a mean
# that rounds to 0. A room gets such a model, or such a type, only where its task needs one.
_TABLE = """
CounterTop        150  60   4 R      2.4 0   +   1   wall
StoveBurner        22  22   2 RH     4   0   0   0   part
StoveKnob           7   6   7 T      4   0   0   0   part
Sink               66  46  16 -/R    1   0   0   1   part
SinkBasin          53  36  14 R      1   0   0   1   part
Faucet             20  20  22 T      1   0   0   2   part
Cabinet            48  56  66 RO/B   11  0.5 0.5 2   part
Drawer             48  44  18 RO     5   3.9 6.7 2   part
Shelf              70  28  30 R      0.9 3.5 3.9 0.5 part
BathtubBasin      150  60  42 R      0   0   0   0.7 part
ShowerHead         14  25  30 T      0   0   0   0.7 part
ShowerCurtain      40   8 150 O      0   0   0   0.4 part
Floor             500 500  10 R      1   1   1   1   part
Fridge             85  72 187 ROK/K  1   0   0   0   wall
Bed               150 210  90 RMD    0   0   1   0   wall
Sofa              220  93  96 RM     0   1.2 +   0   wall
Bathtub           180  85  58 R/R    0   0   0   0.7 wall
Toilet             53  80  95 RO     0   0   0   1   wall
Desk              145  66  79 RM/M   0   0.1 0.9 0   wall
TVStand           120  55  70 RM     0   1   0.1 0   wall
DiningTable       140  90  78 RM/M   0.7 0.5 0   0   open
CoffeeTable       115  68  44 RM     0   0.9 +   0   open
Dresser           140  54  95 RM/M   0   0.4 0.5 0.1 wall
SideTable          60  42  67 RM/M   0.1 1.8 1   0.2 wall
ShelvingUnit       90  36 148 M/RM   0.2 0.9 0.9 0.1 wall
ArmChair           95  88  91 RM     0   1.3 0.3 0   wall
GarbageCan         40  36  52 RM     1   1   1   1   wall
FloorLamp          48  48 185 MTt/t  0   1   0   0   wall
Chair              54  56  95 RM/R   0.7 2.4 1   0   wall
Stool              40  37  74 RM     0.6 0.1 +   0   wall
Ottoman            85  52  43 RM     0   0.1 0   0   open
Safe               52  50  51 RMO    +   0.1 0.2 0   wall
LaundryHamper      50  44  74 RMO    0   0   0.3 0   wall
DogBed             95  80  18 RM     0   0.1 0.1 0   wall
GarbageBag         50  50  56 M      0.1 0   0.1 0   wall
RoomDecor          38  33 145 M      0   0.3 0   0   wall
VacuumCleaner      40  40 100 M      0   0.1 0.1 0   wall
ShowerDoor         90   6 196 OB     0   0   0   0.5 wall
ShowerGlass       100   6 196 B      0   0   0   0.3 wall
LightSwitch        12   2  15 Tt     1   1   1   1   hung 125
TowelHolder        66  11   4 R      0   0   0   1.3 hung 134
HandTowelHolder    17   5  21 R      0   0   0   1.5 hung 135
ToiletPaperHanger  23  10   8 R      0   0   0   1   hung 80
Window            107   8 130 B/B    1.2 2.5 1.5 0.9 hung 105
Mirror             80   4  85 BD     0.1 0.1 1   1.1 hung 110
Painting           85   6  80 -      0   1.8 0.7 +   hung 130
Poster             60   2  70 -      0   0   0.3 0   hung 133
Blinds             90   4  20 O/o    0.2 0.1 1.4 0   hung 225
Curtains          150  12  90 -      0.1 0.5 0.1 0   hung 145
Microwave          56  36  34 RMOTH  1   0   0   0   CounterTop
CoffeeMachine      30  34  42 RMTH/B 1   0   0   0   CounterTop
Toaster            32  20  21 RMTH   1   0   0   0   CounterTop DiningTable
Television        105  22  75 MTB/M  0   1   0.1 0   TVStand
Desktop            60  36  52 MTB    0   0   0.1 0   Desk
DeskLamp           27  27  46 MTt/t  0   0.5 1.2 0   SideTable Desk Dresser
HousePlant         32  32  60 MF     0.4 1.1 0.2 +   SideTable CounterTop Dresser Floor
Box                45  40  29 RPOo   0   1   0.4 0   Floor CoffeeTable
Laptop             38  32  26 POTBo  0   1   1   0   takes
Pillow             44  36  14 P      0   1   1.4 0   takes
TeddyBear          38  32  44 P      0   0   0.3 0   Bed
Pot                36  26  16 RPFD   1   0   0   0   takes
Pan                40  26   5 RPD    1   0   0   0   takes
Kettle             21  20  19 POF    0.5 0   0   0   takes
Plate              24  24   2 RPBD   1   0.3 0   0   takes
Bowl               19  19   9 RPBFD/B 1  0.2 0.4 0   takes
Mug                11  10  10 RPBFD  1   0   0.5 0   takes
Cup                11  11  15 RPBFD/B 1  0   0   0   takes
Bread              30  18  14 PS     1   0   0   0   takes
Lettuce            20  17  15 PS     1   0   0   0   takes
Apple              11  11  11 PS     1   0   0   0   takes
Tomato             12  12  10 PS     1   0   0   0   takes
Potato             11   9   8 PCS    1   0   0   0   takes
Egg                 6   6   6 PBS    1   0   0   0   takes
Knife              30   5   2 P      1   0   0   0   takes
ButterKnife        24   3   1 P      1   0   0   0   takes
Fork               24   3   2 P      1   0   0   0   takes
Spoon              21   4   2 P      1   0   0   0   takes
Spatula            30   9   2 P      1   0   0   0   takes
Ladle              25  10   6 P      0.4 0   0   0   takes
SaltShaker          6   6  11 P      1   0   0   0   takes
PepperShaker        6   6  11 P      1   0   0   0   takes
DishSponge         14   9   3 P      1   0   0   0.2 takes
SoapBottle         11  10  24 PU     1   0   0   1   takes
PaperTowelRoll     10  10  21 PU     0.3 0   0   0.1 takes
Bottle             10  10  25 PBF    0.2 0   0   0   takes
WineBottle          9   9  33 PBF/f  0.3 0   0   0   takes
AluminumFoil       24   8   4 P      0.1 0   0   0   takes
Book               30  24   3 PO     0.1 0.2 1   0   takes
Newspaper          34  23   3 P      0   0.6 0   0   takes
RemoteControl      21   6   2 P      0   1   0.1 0   takes
CellPhone          15   8   1 PTB    0.1 0.2 1   0   takes
CreditCard          9   6   1 P      0.1 1   1   0   takes
KeyChain           12   8   1 P      0   1   1   0   takes
Watch               8   5   4 P      0   0.5 0.1 0   takes
CD                 11  11   1 P      0   0   1.1 0   takes
Pen                18   2   1 P      0.1 0.2 1   0   takes
Pencil             17   2   1 P      0.1 0.1 1   0   takes
AlarmClock         20  13  18 P      0   0   1   0   takes
Statue             19  16  30 PB     0.2 1.8 0.1 0   takes
Vase               17  17  24 PB     0.5 1.5 0.2 0   takes
TableTopDecor      30  25  14 P      0   0.1 0.1 0   takes
TissueBox          20  10  15 PU     0   0.3 0.1 0.3 takes
Candle              5   5  13 PT     0   0.2 0   1   takes
Cloth              21  18   2 PD     0   0   0.3 1   takes
SoapBar            10   7   2 P      0   0   0   1   takes
SprayBottle        11   6  25 P      0.1 0   0   1   takes
ToiletPaper        10  10  12 PU     0   0   0   2   takes
Towel              41   6  59 P      0   0   0   1   TowelHolder
HandTowel          13   4  40 P      0   0   0   1   HandTowelHolder
Plunger            15  15  54 P      0   0   0   1   Floor
ScrubBrush         13  13  48 P      0   0   0   1   Floor
WateringCan        27  15  19 PF     0   0.4 0   0   Floor
BaseballBat        10  10  95 P      0   0   0.5 0   Floor
TennisRacket       28  10  62 P      0   0   0.3 0   Floor
BasketBall         24  24  24 P      0   0   0.4 0   Floor
Boots              29  27  50 P      0   0.2 0.1 0   Floor
Dumbbell           32  14  13 P      0   0   0.2 0   Floor
Footstool          28  28  31 RP     0   0   0.1 +   Floor
AppleSliced         3  10  10 P      0   0   0   0   part
BreadSliced         3  14  13 PC     0   0   0   0   part
LettuceSliced       3  15  14 P      0   0   0   0   part
PotatoSliced        3   8   7 PC     0   0   0   0   part
TomatoSliced        3  11  10 P      0   0   0   0   part
EggCracked         12  12   1 PC     0   0   0   0   part
"""


class Entry(NamedTuple):
    size: tuple[float, ...]  # width, depth and height, in metres
    traits: frozenset[str]
    varying: tuple[str, ...]
    counts: dict[str, float]  # for the kinds of room that can have it
    place: tuple[str, ...]

    def models(self) -> list[frozenset[str]]:
        """The traits that an object of this type can have, from the usual to the least usual."""
        sizes = range(len(self.varying) + 1)
        return [self.traits ^ set(x) for size in sizes for x in combinations(self.varying, size)]


def _entry(columns: list[str]) -> Entry:
    usual, _, varying = columns[3].partition("/")
    means = zip(ROOMS, columns[4:8], strict=True)
    return Entry(
        tuple(int(centimetres) / 100 for centimetres in columns[:3]),
        frozenset(_TRAITS[letter] for letter in usual.strip("-")),
        tuple(_TRAITS[letter] for letter in varying),
        {kind: 0.0 if mean == "+" else float(mean) for kind, mean in means if mean != "0"},
        tuple(columns[8:]),
    )


CATALOGUE = {name: _entry(rest) for name, *rest in map(str.split, _TABLE.strip().splitlines())}
