"""What each type of object is made of in the natural look. `parts.py` reads these tables."""

COLOURS = """
white f4f3ee  cream efe3c4  paper fffdf4  grey 9a9da3  slate 565b64  black 232428  steel c3c9d0
chrome e2e7ec  brass d2a640  copper c0703c  oak c49a62  pine dfc08c  walnut 7a5236  card c79f6b
shade 4f3d2c  stone dcdad3  clay b8623e  soil 4a3524  dirt 7d6a24  red c8322c  tomato e8482a
wine 5e1a2c  pink eea2b4  orange e8822a  yellow f0cc3c  lime a4d468  green 4f9a48  leaf 2f7040
teal 3a8f94  blue 3f6fb8  navy 2c3f6b  denim 6b8db8  purple 7d5aa6  water 4aa8ee  glass c4e2ea
basin 8d99a5  coffee 4a2a14  crust b87a38  crumb f3e2b4  potato c8a064  flesh f6ecb8  roast 9a5418
toast c98434  burnt 5c3012  yolk f8b020  raw d9d8bc
"""
# These give their own light.
GLOWS = (
    "lamp ffe460  flame ff7a1a  ember ff3818  led 50f070  sky b4dcfa  screen 58b8ff  lawn 78d868"
)

# A line has a type, or several, and its parts, of which a crowded room loses the last first. A
# line that begins with a space goes on from the one before, and one in lower case can be a part of
# those below it.
#
# A part is a shape, a colour, and its spans across the object, from its back to its front, and up,
# in hundredths of the object's box. The span `10` is short for `10:90`. The shapes are `box`; the
# cylinders `rod`, `disc` and `post`, which lie along those three axes; and `ball`, which is drawn
# out along its longest span. Any of these may follow:
#   on, !on, ...   Only in, or out of, this state. From `above`, open things lose their tops.
#   =u, =v         With its mirror image from side to side, or from back to front.
#   swing, slide   It opens as a door does, or a drawer.
#   lift:V:W       It opens as a lid does, whose hinge is that far forward and up.
#   tilt:D, yaw:D  It is turned by so many degrees as seen from the front, or from above.
#   leaning        It leans as a slice does, so that its face shows from the front and from above.
#   cm             Its spans are in a cube of a metre round the middle of the object's top.
DESIGNS = """
cracks: box white 5 101:104 49:51 broken tilt:35; box white 20 101:104 49:51 broken tilt:-50
stains: post dirt 22:52 25:55 90:106 dirty; post dirt 52:72 52:76 90:107 dirty
smears: ball dirt 30:64 72:106 30:64 dirty; ball dirt 30:64 -6:28 45:79 dirty
legs: box walnut 3:10 4:13 0:92 =u =v
seat: box denim 0 0 8:40; box denim 0 -2:5 8:100; box denim -3:4 0 8:70 =u; box walnut 4 6 0:8
switched: ball led 78:92 94:108 8:22 on

Other TargetCircle: box grey 0 0 0
CounterTop: box stone 0 0 0
Cabinet: box walnut 0 0:96 0 !open; box oak 2 96:100 1 swing; box chrome 84:89 100:106 38 swing
  box shade 0 0:4 0 open; box pine 0 0:96 0:10 open; box oak 0:4 0:96 0 open =u
  box oak 0 0:96 96:100 open !above; cracks
Drawer: box oak 1 95:100 3 slide; box chrome 32 100:106 43 slide; box walnut 0 0:95 0 !open
  box pine 3 0:95 0:10 open slide; box oak 2:6 0:95 0:80 open slide =u; box shade 0 90:94 0 open
Shelf: box pine 0 0 0:10
ShelvingUnit: box walnut 0 0:6 0; box oak 0:3 0 0 =u; box oak 0 0 98:100 !above
Fridge: box steel 0 0:92 0 !open; box chrome 0 93:100 2:100 swing
  box slate 85:90 100:106 40:62 swing; box slate 0 93:101 69:70 swing
  box slate 85:90 100:106 74:88 swing; box glass 3 0:5 0 open; box steel 0:4 0:92 0 open =u
  box white 4 5:88 53:55 open; box white 4 5:92 0:10 open; box white 4 5:88 28:30 open
  box steel 0 0:92 97:100 open !above; box lamp 35 5:12 90:94 open
Microwave: box steel 0 0:94 0 !open; box slate 0:76 94:100 0 swing; box chrome 76:100 0 0
  box black 8:66 95:102 16 swing !on; box lamp 8:66 95:102 16 on; box black 80:96 99:102 72:88
  disc slate 82:94 99:104 25:50; box chrome 69:73 100:108 14 swing; box white 0:76 0:94 0:10 open
  box cream 0:76 0:5 0 open; box steel 0:3 0:94 0 open; box steel 0:76 0:94 95:100 open !above
  box led 83:93 99:103 76:84 on
Safe: box slate 0 0:92 0 !open; box grey 3 92:100 3 swing; disc brass 38 100:106 38 swing
  box black 0 0:8 0 open; box grey 0 0:92 0:10 open; box slate 0:8 0:92 0 open =u
  box slate 0 0:92 92:100 open !above; box chrome 80:86 100:108 35 swing
StoveBurner: box slate -32 -28 0:30; post black 0 0 0:90 !on; post ember -8 -8 0:90 on
  post grey 32 32 0:100; ball flame -14:4 41 0:260 on =u; ball flame 41 -14:4 0:260 on =v
  ball flame 0:18 0:18 0:260 on =u =v
StoveKnob: post chrome 0 0 0:60; box black 40 0 60:100 !on; box ember 0 36 60:100 on
Sink: box chrome 0 0 92:100
SinkBasin: box basin 0 0 94:102 !on; box water 0 0 94:102 on; post slate 44 42 96:104
  box chrome -3 -5:1 90:116 =v; box chrome -3:1 -5 90:116 =u
Faucet: post chrome 40 0:20 0:90; disc chrome 41 0:100 80:98; post water 42 81:97 -12:80 on
  post steel 40 78:100 68:82; post red 8:28 0:20 0:28; post blue 72:92 0:20 0:28
ShowerHead: post chrome 0 40:100 50:64; disc chrome 38 0:76 78:90; post chrome 40 62:78 60:88
  post water 14:24 52:62 -330:50 on =u; post water 45 82:92 -330:50 on
ShowerCurtain: box teal 0 30 0:98 !open; post glass 12:32 0 0:98 =u !open
  box teal 0:40 0 0:98 open; rod chrome -10 30 98:100
ShowerDoor: box chrome 0:4 0 0 swing =u; box chrome 0 0 98:100 swing; box glass 4 30 0:45 swing
  box slate 84:88 -40 45:58 swing; cracks
ShowerGlass: box chrome 0:4 0 0 =u; box chrome 0 0 98:100; box glass 4 30 0:45; cracks
Bathtub: box white 0 0:6 0 =v; box white 0:3 0 0 =u; box white 0 0 0:10
BathtubBasin: box glass 0 0 0:10 !on; box water 0 0 0:10 on; post slate 8:14 42 0:11
Toilet: post white 4 32:100 26:44; box white 4 0:30 40:94; box chrome 0 0:33 94:100
  post white 22 30:86 0:26; post cream 2 32:100 46:50 lift:35:48; post basin 16 40:92 40:45
  post water 30 50:82 40:45.5; box slate 12:28 30:33 82:86
Bed: box white 2 4:99 22:52; box walnut 0 0:4 0; box blue 0 30:100 24:55; box walnut 1 1 0:24
  box paper 0 26:36 26:55.5; box dirt 20:50 45:62 50:55.8 dirty; box dirt 55:78 66:84 50:55.8 dirty
Sofa: seat; box blue 4:49.5 5:102 40:55 =u; box blue 5:49.5 5:14 62:96 =u
ArmChair: seat; box blue 4 5:102 40:55; box blue 6 5:14 62:96
Ottoman: box denim 0 0 20:80; box blue 2 3 80:100; box walnut 5 6 0:20
DogBed: box cream 8 8 0:55; rod wine 0 0:22 0 =v; disc wine 0:18 0 0 =u
Chair: box oak 0 0 48:55; box oak 4 4:11 74:100; box walnut 4:13 4:12 0:98 =u
  box walnut 4:13 86:95 0:48 =u
Stool Footstool: post red 0 0 88:100; box walnut 20:30 20:30 0:88 =u =v
DiningTable: box oak 0 0 93:100; legs
CoffeeTable: box oak 0 0 89:100; legs
SideTable: box oak 0 0 93:100; legs
Desk: box oak 0 0 95:100; box walnut 0:2 2 0:95 =u; box walnut 2 2:5 40:95
TVStand: box walnut 0 0 94:100; box walnut 0:2 0 0 =u; box shade 0 0:5 0:94; box walnut 0 0 0:7
Dresser: box walnut 0 0:98 0:96; box oak -1 0:101 96:100
GarbageCan: box teal 4 4:8 0 =v; box teal 4:8 4 0 =u; box black 6 6 0:10; box slate 0 0:9 90:100 =v
  box slate 0:9 0 90:100 =u
GarbageBag: ball black 0 0 0:88; post black 42 42 80:100; post yellow 39 39 86:90
LaundryHamper: box pine 2 2:6 0:95 =v; box pine 2:6 2 0:95 =u; box oak 0 0 95:100 lift:0:95
  box card 4 4 0:10; box oak 0 0:7 45:52 =v
RoomDecor: post clay 15 12 0:40; post pine 46 46 40:100; post oak 30:36 47 40:88 tilt:8 =u
VacuumCleaner: box red 0 20:100 0:12; ball red 25 10:60 14:62; post slate 46 30:38 10:100
  rod black 30 30:38 96:100
FloorLamp: post cream 0 0 80:100 !on; post lamp 0 0 80:100 on; post slate 46 46 0:80
  post slate 18 18 0:2
DeskLamp: post cream 0 0 55:100 !on; post lamp 0 0 55:100 on; post brass 44 44 0:55
  post brass 20 20 0:8
Candle: post cream 0 0 0:78; post black 44 44 78:88; ball flame 22 22 82:125 on
LightSwitch: box white 0 0 0; box led 30 50:190 50:82 on; box slate 30 50:190 18:50 !on
TowelHolder: rod chrome 0 60:100 0; box chrome 0:4 0 0 =u
HandTowelHolder: box chrome 30 0:50 75:100; rod chrome 0 50:100 10:20; box chrome 0:8 55:90 15:85 =u
  rod chrome 0 50:100 80:90
ToiletPaperHanger: rod chrome 0 60:90 35; box chrome 0:8 0 25 =u
Window: box white 0 0:60 0; box sky 5 10:66 5; box white 48.5 10:90 0; box white 0 10:90 49
  box white -3 0 -2:2; box slate 8 60:72 49:51 broken tilt:35
  box slate 15 60:72 49:51 broken tilt:-55
Mirror: box brass 0 0:80 0; box glass 5 10:100 5; box white 25:60 90:102 66:68 tilt:40 !broken
  box slate 8 90:104 49:51 broken tilt:35; box slate 15 90:104 49:51 broken tilt:-55
  disc dirt 20:45 90:103 20:45 dirty; disc dirt 55:75 90:103 50:70 dirty
Painting: box walnut 0 0:80 0; box denim 7 10:90 45:93; box green 7 10:90 7:45
  disc yellow 62:80 10:96 62:80
Poster: box navy 0 0:80 0; disc orange 22 10:100 36:90; box paper 14 10:100 12:22
Blinds: box cream 0 0 70:100; box cream 0 20 35:62; box cream 0 20 0:27
  box cream 0 20 -300:-8 !open
Curtains: box wine 0:20 0 0:97 =u; rod brass 0 30 97:100
Television: box black 0 35:60 14:100; box slate 3 40:62 19:96 !on; box screen 3 40:62 42:96 on
  box lawn 3 40:62 19:42 on; box black 30 0 0:4; box black 45 35:55 0:14
  disc lamp 68:82 40:64 66:86 on; box white 10 40:66 56:58 broken tilt:25
  box white 30 40:66 56:58 broken tilt:-55
Desktop: box black 0 20:32 30:100; box slate 4 24:34 35:95 !on; box screen 4 24:34 35:95 on
  box grey 44 14:24 0:50; box steel 10 58:96 0:4; box white 15 24:36 64:66 broken tilt:30
Laptop: box steel 0 0 0:7; box steel 0 0 8:13 lift:0:8; box slate 8 12:62 5:7.8
  box black 6 8 7:9 lift:0:8 open !on; box screen 6 8 7:9 lift:0:8 open on; switched
  box white 8 49:51 6:14 lift:0:8 broken yaw:30
CellPhone: box black 0 0 0; box slate 7 9 50:115 !on; box screen 7 9 50:115 on
  box white 10 47 50:130 broken yaw:25
RemoteControl: box black 0 0 0; post red 80:94 25 50:130; box grey 10:70 22 50:120
CoffeeMachine: box red 0 0:36 0; box red 0 0:92 68:100; box black 0 0 0:10
  post chrome 38 52:76 58:68; box chrome 8 90:95 74:94; post coffee 46 60:68 10:58 on
  ball led 66:82 90:104 77:91 on; cracks
Toaster: box chrome 3 3 8:82; box black 0 0 0:10; box black 14 22:42 80:84 !on =v
  box ember 14 22:42 80:84 on =v; box black 97:108 36 58:68 !on; box black 97:108 36 20:30 on
  disc black 44 94:102 25:45; switched
Kettle: ball chrome 4 4 0:88; post chrome 4 4 0:36; rod black 18 44 94:106
  box black 18:24 44 66:100 =u; rod steel 76:118 42 54:70 tilt:35; post slate 30 30 84:90 lift:30:86
  post water 33 33 80:92 full
Pot: post steel 14 0 0; post slate 18 6 50:101 !full; post water 18 6 50:101 full
  box black 0 40 76:88; stains; smears
Pan: post slate 0:65 0 0:55; post black 4:61 6 20:58; box walnut 62:100 43 35:80
  post dirt 12:34 25:60 20:64 dirty; post dirt 36:52 52:78 20:64 dirty
Plate: post white 0 0 0:50; post denim 9 9 10:54; post paper 15 15 10:58; stains
Bowl: post teal 0 0 45:100; post teal 18 18 0:45; post navy 7 7 60:102 !full
  post water 7 7 60:102 full; stains; smears
Mug: post red 0:82 5 0; box red 80:112 42 70:84; box red 80:112 42 18:32; box red 102:114 42 18:84
  post wine 8:74 13 50:102 !full; post water 8:74 13 50:102 full; stains; smears
Cup: post yellow 6 6 30:100; post yellow 14 14 0:30; post crust 13 13 50:101 !full
  post water 13 13 50:101 full; stains; smears
Bottle: post glass 6 6 0:62 !full; post water 6 6 0:62 full; post glass 32 32 62:94
  post blue 29 29 92:100
WineBottle: post leaf 6 6 0:62 !full; post wine 6 6 0:62 full; post leaf 33 33 62:100
  post cream 4 4 20:46; post red 31 31 88:101
SoapBottle: post lime 6 6 0:68 !used; post glass 6 6 0:68 used; post white 38 38 68:94
  box white 40:96 40 90:100
SprayBottle: post purple 0:70 0 0:62; post white 20:50 28 62:86; box white 8:100 22 84:100
  box red 62:74 36 66:84
WateringCan: post green 16:72 0 0:80; rod green 62:108 42 50:64 tilt:40; box leaf 0:20 44 66:76
  box leaf 0:6 44 20:76; post black 22:66 12 50:82 !full; post water 22:66 12 50:82 full
Vase: ball blue 0 0 0:72; post blue 30 30 60:96; post white 20 20 94:100; post white -1 -1 33:39
Statue: box slate 8 8 0:16; ball brass 24 22 14:76; ball brass 33 30 74:100; rod brass 6 42 56:66
TableTopDecor: box walnut 0 10 0:18; ball teal 8:48 26 18:100; ball brass 56:88 30 18:84
HousePlant: ball green 0 0 38:92; post clay 20 20 0:36; ball leaf 45:100 15:70 66:100
  ball lime 2:42 45:90 64:90; post soil 14 14 30:37 !full; post water 14 14 30:37 full
SaltShaker: post white 6 6 0:72; ball chrome 6 6 50:100
PepperShaker: post black 6 6 0:72; ball chrome 6 6 50:100
Apple: ball red 0 0 0; post walnut 46 46 85:114; box green 52:80 42 100:106 tilt:25
Tomato: ball tomato 0 0 0; box leaf 26 45 94:103 yaw:30; box leaf 45 26 94:103 yaw:30
Potato: ball potato 0 0 0 !cooked; ball roast 0 0 0 cooked; box yolk 20 43 80:104 cooked
  ball shade 28:36 40:50 90:102 !cooked; ball shade 56:64 86:97 52:64 !cooked =v
Lettuce: ball lime 6 0 0; ball green 0:66 8 0:80; ball green 40:100 0:80 0:76
Egg: ball paper 6 6 0:112
Bread: ball crust 0 0 0; box crumb 30:35 28 84:99.5 yaw:20; box crumb 47:52 28 84:101 yaw:20
  box crumb 64:69 28 84:99.5 yaw:20
AppleSliced: rod red 25 0 0 leaning; rod flesh 18 6 6 leaning; rod shade 14 44 44 leaning
TomatoSliced: rod red 25 0 0 leaning; rod tomato 18 8 8 leaning; rod yolk 14 34 34 leaning
LettuceSliced: rod green 25 0 0 leaning; rod lime 18 8 8 leaning; rod flesh 14 36 36 leaning
PotatoSliced: rod potato 25 0 0 leaning !cooked; rod flesh 18 7 7 leaning !cooked
  rod burnt 25 0 0 leaning cooked; rod toast 18 12 12 leaning cooked
BreadSliced: box crust 25 0 0 leaning !cooked; box crumb 18 8 8 leaning !cooked
  box burnt 25 0 0 leaning cooked; box toast 18 10 10 leaning cooked
EggCracked: post raw 0 0 0:50 !cooked; post paper 4 4 0:70 cooked; post yolk 32 32 0:150
  post toast -3 -3 0:40 cooked
Knife: box chrome 36:100 0 0:40; box black 0:36 20 0
ButterKnife: box chrome 45:100 0 0:60; box grey 0:45 20 0
Fork: box steel 0:70 30 0:50; box chrome 68:80 -15 0:50; box chrome 78:100 -15:12 0:50 =v
  box chrome 78:100 38 0:50
Spoon: box steel 0:80 35 0:50; post chrome 74:100 -15 0:70
Spatula: box black 0:66 40 0:70; box steel 64:100 0 0:40
Ladle: box black 0:66 42 60:85; post steel 60:100 0 0:85; post slate 64:96 10 40:88
DishSponge: box yellow 0 0 0:65; box leaf 0 0 65:100
SoapBar: box pink 0 0 0; box white 25 30 50:108
PaperTowelRoll: post paper 0 0 0:96 !used; post card 34 34 0
ToiletPaper: post paper 0 0 0:96 !used; post card 32 32 0
TissueBox: box teal 0 0 0:65; box black 22 36 50:67; box paper 32 44 60:100 !used tilt:12
AluminumFoil: box blue 0 0:60 0; rod chrome 3 50:100 0
Cloth: box pink 0 0 0:60; box white 0 20:30 10:66 =v; stains
Towel HandTowel: box orange 0 0 0; box white -1 -4 12:18
Pillow: box yellow 9 11 0; ball yellow 0 0:26 15 =v; ball yellow 0:21 0 15 =u
  post crust 45 45 0:106
TeddyBear: ball crust 16 10 0:62; ball crust 26 22 54:94; ball walnut 22:40 40 84:100 =u
  ball walnut 4:32 55:100 0:24 =u; ball walnut 0:22 40:80 34:54 =u; ball crumb 41 66:88 62:76
  ball black 38:44 70:78 78:84 =u
Box: box card 0 0:3 0 =v; box card 0:3 0 0 =u; box oak 0 0 0:10; box card 0 0 96:100 !open
  box cream 0 44 97:101 !open; box oak -26:2 0 106:109 open tilt:-30 =u
Book: box leaf 0 0 0 !open; box paper 4:101 -1 22 !open; box brass 25 55:72 50:106 !open
  box leaf -18 0 0:35 open; box paper -14:49 4 20:90 open =u; box grey -6:42 22:28 30:96 open =u =v
  box grey -6:42 47 30:96 open =u
Newspaper: box stone 0 0 0; box black 8 10:24 50:106; box denim 8:44 34:88 50:106
  box grey 52:92 36:46 50:106; box grey 52:92 56:66 50:106; box grey 52:92 76:86 50:106
CreditCard: box blue 0 0 0:50; box brass 12:32 35 10:60; box white 10 74:84 10:60
KeyChain: post red 0:42 15 0; box brass 36:100 26:42 0:70 yaw:-15
  box chrome 36:96 58:74 0:70 yaw:15
Watch: box walnut 0 30 0:30; post brass 25 5 0:50; post paper 31 15 10:56
CD: post chrome 0 0 0:40; post purple 30 30 0:50; post black 43 43 0:60
Pen: rod blue 0:88 0 0:140; rod chrome 86:100 25 20:120
Pencil: rod yellow 10:90 0 0:140; rod pink 0:10 0 0:140; rod black 90:100 25 30:110
AlarmClock: disc red 8 15 0:90; disc paper 16 12 9:81; ball brass 6:36 28 72:104 =u
  box black 48 10 45:74; box black 48:70 10 43:48
Plunger: post pine 42 42 14:100; post red 0 0 0:8; ball red 8 8 0:24
ScrubBrush: post white 42 42 20:100; post blue 0 0 0:24; post blue 36 36 84:100
BaseballBat: ball pine 12 12 42:100; post pine 32 32 0:50; post black 28 28 0:22
TennisRacket: disc red 0 38 48:100; disc stone 8 35 52:96; post black 44 34 0:54
BasketBall: ball orange 0 0 0; post black -1 -1 49; rod black 49 -1 -1; disc black -1 49 -1
Boots: post walnut 4:44 0:46 0 =u; box walnut 4:44 10:100 3:20 =u; box black 2:46 0 0:4 =u
Dumbbell: rod chrome 0 38 38; rod black 4:26 0 0 =u

Shards: box glass 0:45 -10:25 0:12 yaw:25; box white 60:110 20:55 0:12 yaw:-40
  box glass 15:55 70:115 0:12 yaw:60; box white -30:0 45:75 0:12 yaw:10
steam: ball white 48:48.7 49.65 52:55 hot cm tilt:20 =u
  ball white 48:48.7 49.65 54.3:57.3 hot cm tilt:-20 =u
"""
