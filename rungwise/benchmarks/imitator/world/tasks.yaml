# The 50 tasks. Names, human ids and corpora are IG-10K's; scenes and captions are ours.
#
# Tasks come in groups. A table holds one task in each row, both of one group, so a group never
# spans two corpora.
#
#   things  role: "[build] colour kind" (see catalogue.py), then "at Y" (centimetres along the row,
#           negative on the arms' right) or "in ROLE" / "on ROLE"
#   do      steps, each "ARM SKILL ROLE [ROLE]"
#   L2      the same kind in another build and colour
#   L3      another kind, with another affordance
#   novel   an L2 and an L3 substitute that are kept out of training

seen:
  StirSpoon:
    human: H1
    caption: stir the bowl with the spoon
    row: far
    things: {holder: grey holder at -20, spoon: red spoon in holder, bowl: blue bowl at 0}
    do: [right stir spoon bowl]
    L2: {spoon: tall green spoon}
    L3: {spoon: orange whisk}
    novel: {L2: {spoon: large purple spoon}, L3: {spoon: red ladle}}

  PlacePlateRack:
    human: H14
    caption: put the dish on the drying rack
    row: far
    things: {stand: brown stand at 20, dish: cyan dish on stand, rack: purple drying rack at 0}
    do: [left place dish rack]
    L2: {dish: tall yellow dish}
    L3: {dish: green pan}
    novel: {L2: {dish: small pink dish}, L3: {dish: red cake stand}}

  PlaceMugRack:
    human: H57
    caption: hang the mug on the rack
    row: far
    things: {mug: blue mug at -20, rack: green mug rack at 0}
    do: [right place mug rack]
    L2: {mug: tall red mug}
    L3: {rack: lime plate}
    novel: {L2: {mug: large cyan mug}, L3: {mug: purple pail}}

  PlaceFileFolder:
    human: H32
    caption: open the folder and put the file in it
    row: near
    things: {file: red file at -20, folder: pink folder at 2}
    do: [left open folder, right place file folder]
    L2: {file: tall cyan file}
    L3: {folder: blue slide box}
    novel: {L2: {file: small green file}, L3: {folder: grey bread bin}}

  FoldTowel:
    human: H49
    caption: fold the towel and put it in the box
    row: near
    things: {towel: purple towel at 20, box: orange box at 0}
    do: [left fold towel, left place towel box]
    L2: {towel: tall green towel}
    L3: {box: red shelf}
    novel: {L2: {towel: large blue towel}, L3: {box: orange pedestal}}

unseen:
  PickRemoteControl:
    human: H4
    caption: put the remote control in the box
    row: near
    things: {remote: black remote at -20, box: cyan box at 0}
    do: [right place remote box]
    L2: {remote: tall red remote}
    L3: {box: blue shelf}
    novel: {L2: {remote: small purple remote}, L3: {box: cyan pedestal}}

  ScanMilkBox:
    human: H13
    caption: scan the milk carton
    row: near
    things: {scanner: orange scanner at -20, carton: blue carton at 20}
    do: [left scan carton scanner]
    L2: {carton: squat green carton}
    L3: {scanner: red desk scanner at 0}
    novel: {L2: {carton: large pink carton}, L3: {scanner: orange kiosk at -10}}

  FoldBox:
    human: H30
    caption: close the flap of the box
    row: near
    things: {box: green flap box at 0}
    do: [right close box]
    L2: {box: tall purple flap box}
    L3: {box: pink slide box}
    novel: {L2: {box: small blue flap box}, L3: {box: green bread bin at -12}}

  PourKettle:
    human: H20
    caption: pour from the kettle into the tumbler
    row: far
    things: {kettle: orange kettle at -20, cup: blue tumbler at 0}
    do: [right pour kettle cup]
    L2: {kettle: tall pink kettle}
    L3: {kettle: green bottle}
    novel: {L2: {kettle: small cyan kettle}, L3: {kettle: red teapot}}

  PickFood:
    human: H21
    caption: put the apple and the banana in the bin
    row: far
    things: {apple: red apple at -20, banana: yellow banana at 20, bin: grey bin at 0}
    do: [right place apple bin, left place banana bin]
    L2: {apple: tall green apple, banana: squat orange banana}
    L3: {bin: purple shelf}
    novel: {L2: {apple: large pink apple, banana: small lime banana}, L3: {bin: grey pedestal}}

corpus-15a:
  PlaceClothBasket:
    human: H3
    caption: put the cloth in the basket
    row: far
    things: {cloth: blue cloth at -20, basket: yellow basket at 0}
    do: [right place cloth basket]
    L2: {cloth: tall pink cloth}
    L3: {basket: green shelf}

  PlaceMagazineFolder:
    human: H5
    caption: open the folder and put the magazine in it
    row: near
    things: {magazine: cyan magazine at 20, folder: red folder at -2}
    do: [right open folder, left place magazine folder]
    L2: {magazine: tall lime magazine}
    L3: {folder: purple slide box}

  PickWash:
    human: H6
    caption: put the shower gel back on its tray
    row: far
    things: {gel: pink bottle at 20, tray: cyan tray at 0}
    do: [left place gel tray]
    L2: {gel: squat blue bottle}
    L3: {gel: orange tube}

  CutFruit:
    human: H15
    caption: cut the carrot and put the knife back
    row: near
    things: {rest: black mat at -20, knife: blue knife on rest, carrot: orange carrot at 0}
    do: [right cut knife carrot, right place knife rest]
    L2: {knife: tall purple knife}
    L3: {knife: green chopper}

  GrindFood:
    human: H44
    caption: grind the food in the mortar
    row: far
    things: {pestle: black pestle at -20, mortar: lime mortar at 0}
    do: [right grind pestle mortar]
    L2: {pestle: squat red pestle}
    L3: {pestle: purple masher}

corpus-15b:
  PlaceChipsRack:
    human: H10
    caption: put the chips on the shelf
    row: near
    things: {chips: pink chip tube at -20, shelf: black shelf at 0}
    do: [right place chips shelf]
    L2: {chips: squat yellow chip tube}
    L3: {chips: red baguette}

  PlaceFruitBox:
    human: H12
    caption: pack the apple and the peach in the box
    row: far
    things: {apple: green apple at -20, peach: orange peach at 20, box: blue box at 0}
    do: [right place apple box, left place peach box]
    L2: {apple: squat red apple, peach: tall yellow peach}
    L3: {box: cyan shelf}

  PlaceBrushRest:
    human: H35
    caption: stand the brush on its rest
    row: near
    things: {brush: purple brush at 20, rest: cyan stand at 0}
    do: [left place brush rest]
    L2: {brush: tall red brush}
    L3: {brush: blue pencil case}

  CleanCup:
    human: H42
    caption: scrub the inside of the pot with the brush
    row: far
    things: {brush: yellow brush at 20, pot: red pot at 0}
    do: [left grind brush pot]
    L2: {brush: tall cyan brush}
    L3: {brush: lime whisk}

  LiftLidFromSkillet:
    human: H48
    caption: lift the lid off the skillet and put it on the mat
    row: near
    things: {skillet: black skillet at -2, lid: red lid on skillet, mat: green mat at -21}
    do: [right place lid mat]
    L2: {lid: squat blue lid}
    L3: {lid: yellow cloche}

corpus-30a:
  PlaceCommodityRack:
    human: H11
    caption: put the tin on the shelf
    row: near
    things: {tin: red tin at 20, shelf: grey shelf at 0}
    do: [left place tin shelf]
    L2: {tin: tall blue tin}
    L3: {tin: lime roll}

  PourKetchupFries:
    human: H17
    caption: pour ketchup on the fries
    row: far
    things: {sauce: red bottle at -20, fries: yellow bowl at 0}
    do: [right pour sauce fries]
    L2: {sauce: squat orange bottle}
    L3: {sauce: purple watering can}

  WipePot:
    human: H18
    caption: wipe the tray and put the sponge back
    row: near
    things: {rest: blue mat at -20, sponge: yellow sponge on rest, tray: black tray at 0}
    do: [right wipe sponge tray, right place sponge rest]
    L2: {sponge: tall green sponge}
    L3: {sponge: pink squeegee}

  TransFood:
    human: H22
    caption: spoon food from one bowl into the other
    row: far
    things: {spoon: cyan spoon at 24, full: purple bowl at 10, empty: green bowl at -5}
    do: [left dip spoon full, left pour spoon empty]
    L2: {spoon: tall pink spoon}
    L3: {spoon: red scoop}

  PressJuicer:
    human: H50
    caption: switch on the juicer
    row: near
    things: {juicer: green juicer at -14}
    do: [right press juicer]
    L2: {juicer: squat blue juicer}
    L3: {juicer: cyan blender}

corpus-30b:
  CleanDesk:
    human: H19
    caption: wipe the stain off the desk
    row: far
    things: {rag: green cloth at -20, stain: brown stain at 0}
    do: [right wipe rag stain]
    L2: {rag: tall blue cloth}
    L3: {rag: orange scrubber}

  PickTennisBallGolfBall:
    human: H26
    caption: sort the two balls into their boxes
    row: near
    things: {tennis: lime ball at -27, right: yellow box at -9, left: blue box at 9, golf: white ball at 27}
    do: [right place tennis right, left place golf left]
    L2: {tennis: squat pink ball, golf: tall red ball}
    L3: {right: orange shelf, left: purple shelf}

  PourLiquidCup:
    human: H33
    caption: pour the medicine into the tumbler
    row: far
    things: {medicine: orange bottle at 20, cup: cyan tumbler at 0}
    do: [left pour medicine cup]
    L2: {medicine: tall purple bottle}
    L3: {medicine: blue watering can}

  PutCubeOnScale:
    human: H40
    caption: weigh the cube
    row: near
    things: {cube: brown cube at 20, scale: pink scale at 0}
    do: [left place cube scale]
    L2: {cube: tall cyan cube}
    L3: {cube: green caddy}

  PutBox:
    human: H46
    caption: put the snack in the box and close it
    row: near
    things: {snack: yellow snack at -20, box: red flap box at 2}
    do: [right place snack box, left close box]
    L2: {snack: squat purple snack}
    L3: {box: cyan slide box}

corpus-30c:
  PickPillToRegions:
    human: H31
    caption: sort the two pill bottles onto their mats
    row: near
    things: {first: orange pill bottle at -27, right: blue mat at -9, left: red mat at 9, second: green pill bottle at 27}
    do: [right place first right, left place second left]
    L2: {first: squat pink pill bottle, second: tall cyan pill bottle}
    L3: {first: yellow tube, second: purple tube}

  PlaceCupPlate:
    human: H36
    caption: put both cups on the tray
    row: far
    things: {first: cyan cup at -20, second: pink cup at 20, tray: brown tray at 0}
    do: [right place first tray, left place second tray]
    L2: {first: tall blue cup, second: squat red cup}
    L3: {tray: green shelf}

  PourCup:
    human: H41
    caption: pour from the beaker into the funnel
    row: far
    things: {beaker: purple beaker at -20, funnel: lime funnel at 0}
    do: [right pour beaker funnel]
    L2: {beaker: tall red beaker}
    L3: {beaker: cyan watering can}

  KnifeBowlFork:
    human: H47
    caption: lay the fork and the knife on their mats
    row: near
    things: {fork: red fork at -27, right: green mat at -9, left: purple mat at 9, knife: blue table knife at 27}
    do: [right place fork right, left place knife left]
    L2: {fork: tall yellow fork, knife: tall cyan table knife}
    L3: {right: pink shelf, left: lime shelf}

  PlaceScrewdriver:
    human: H58
    caption: tighten the screw with the screwdriver
    row: far
    things: {driver: yellow screwdriver at -22, screw: red screw at -6}
    do: [right twist driver screw]
    L2: {driver: tall green screwdriver}
    L3: {driver: blue socket key}

corpus-45a:
  PlaceBookBookcase:
    human: H2
    caption: put the book on the shelf
    row: far
    things: {book: blue book at -20, shelf: brown shelf at 0}
    do: [right place book shelf]
    L2: {book: tall red book}
    L3: {book: green binder}

  PickAppleBasket:
    human: H7
    caption: put the apple in the basket
    row: near
    things: {apple: red apple at -20, basket: orange basket at 0}
    do: [right place apple basket]
    L2: {apple: squat lime apple}
    L3: {basket: pink shelf}

  PourLiquidMug:
    human: H39
    caption: pour the reagent into the tumbler and put the beaker back
    row: far
    things: {rest: grey mat at 20, beaker: cyan beaker on rest, cup: purple tumbler at 0}
    do: [left pour beaker cup, left place beaker rest]
    L2: {beaker: tall yellow beaker}
    L3: {beaker: pink watering can}

  OpenBox:
    human: H29
    caption: open the box
    row: near
    things: {box: white flap box at -4}
    do: [left open box]
    L2: {box: squat cyan flap box}
    L3: {box: yellow slide box}

  PressStapler:
    human: H24
    caption: press the stapler
    row: near
    things: {stapler: black stapler at 16}
    do: [left press stapler]
    L2: {stapler: tall blue stapler}
    L3: {stapler: lime binding machine}

corpus-45b:
  PickAppleBananaToBaskets:
    human: H8
    caption: sort the apple and the banana into their baskets
    row: near
    things: {apple: red apple at -27, right: green basket at -9, left: purple basket at 9, banana: yellow banana at 27}
    do: [right place apple right, left place banana left]
    L2: {apple: tall lime apple, banana: tall orange banana}
    L3: {right: cyan shelf, left: blue shelf}

  PickAppleToScale:
    human: H9
    caption: weigh the apple
    row: far
    things: {apple: green apple at -20, scale: grey scale at 0}
    do: [right place apple scale]
    L2: {apple: tall red apple}
    L3: {apple: orange baguette}

  ScanPillBottle:
    human: H27
    caption: scan the pill bottle
    row: near
    things: {scanner: black scanner at -20, pills: orange pill bottle at 20}
    do: [left scan pills scanner]
    L2: {pills: tall pink pill bottle}
    L3: {scanner: blue desk scanner at 0}

  PlaceShoeBox:
    human: H28
    caption: put the shoe in the box
    row: far
    things: {shoe: black shoe at 20, box: red box at 0}
    do: [left place shoe box]
    L2: {shoe: tall blue shoe}
    L3: {box: yellow shelf}

  OpenLiquidCap:
    human: H43
    caption: take the cap off the jar and put it on the plate
    row: far
    things: {jar: blue jar at -2, cap: pink cap on jar, plate: cyan plate at -21}
    do: [right place cap plate]
    L2: {cap: tall yellow cap}
    L3: {cap: red stopper}

corpus-45c:
  PickFruitsToPlate:
    human: H16
    caption: serve both fruits on the plate
    row: near
    things: {first: orange fruit at -20, second: purple fruit at 20, plate: cyan plate at 0}
    do: [right place first plate, left place second plate]
    L2: {first: tall red fruit, second: squat green fruit}
    L3: {plate: blue shelf}

  PlaceFoodScale:
    human: H23
    caption: weigh the tomato
    row: far
    things: {tomato: red tomato at 20, scale: blue scale at 0}
    do: [left place tomato scale]
    L2: {tomato: squat yellow tomato}
    L3: {tomato: lime roll}

  PlacePillBox:
    human: H34
    caption: put the pills in the box
    row: near
    things: {pills: pink pill pack at -20, box: grey box at 0}
    do: [right place pills box]
    L2: {pills: tall blue pill pack}
    L3: {box: orange shelf}

  PourLiquidFilter:
    human: H45
    caption: pour from the jug through the funnel
    row: far
    things: {jug: green jug at -20, funnel: black funnel at 0}
    do: [right pour jug funnel]
    L2: {jug: squat purple jug}
    L3: {jug: yellow bottle}

  PlaceBurgerTray:
    human: H56
    caption: put the burger on the tray
    row: near
    things: {burger: yellow burger at 20, tray: red tray at 0}
    do: [left place burger tray]
    L2: {burger: tall brown burger}
    L3: {burger: green baguette}
