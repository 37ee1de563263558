# Model-written sentences for the 13 classes of UCF-Crime, and for fire, smoke and running.
# Each says what one frame would show.
# The templates and the calm normal sentences follow NOVA (arXiv 2609.06360).
anomalous_template: "Anomalous scene: {}"
normal_template: "Normal scene: {}"

anomalous:
  Abuse:
    - an adult striking a small child
    - a carer shoving an old person
    - someone kicking a dog
    - a helpless person being slapped and dragged
  Arrest:
    - officers holding a suspect face down
    - police putting handcuffs on a man
    - police dragging a driver out of a car
    - armed police surrounding a suspect
  Arson:
    - someone setting fire to a doorway
    - an arsonist torching a parked car
    - a hooded figure throwing a petrol bomb
    - a person splashing fuel and igniting it
  Assault:
    - an attacker beating a victim
    - a man swinging a club at someone
    - a victim being kicked while lying on the ground
    - a gang attacking one person
  Burglary:
    - a hooded intruder prying a door open
    - a burglar climbing in at a window
    - masked men ransacking a closed shop
    - a prowler breaking in with a crowbar
  Explosion:
    - a huge fireball erupting
    - a blast throwing debris through the air
    - a cloud of smoke and dust from a bomb
    - a sudden flash as something blows up
  Fighting:
    - men throwing punches in a fight
    - a brawl breaking out in a crowd
    - two people grappling on the floor
    - people kicking and shoving each other
  Fire:
    - a fire burning, with flames
    - a parked car going up in flames
    - flames and smoke spreading through a house
    - something catching fire
  RoadAccidents:
    - two cars crashing into each other
    - a car running over a pedestrian
    - a wrecked vehicle flipped on its side
    - a rider thrown from a motorbike in a collision
  Robbery:
    - a robber holding up a shop at gunpoint
    - a masked man threatening a clerk with a knife
    - a mugger grabbing a victim's belongings
    - robbers emptying a till while staff raise their hands
  Running:
    - a crowd running away in panic
    - people scattering in all directions
    - a person sprinting away
    - someone being chased
  Shooting:
    - a gunman opening fire
    - someone pointing a handgun at a person
    - a victim collapsing after being shot
    - a man firing a rifle
  Shoplifting:
    - a shoplifter slipping an item under a jacket
    - a customer secretly pocketing goods
    - a thief taking something from a counter behind the clerk's back
    - someone stuffing unpaid merchandise into a bag
  Smoke:
    - thick smoke billowing
    - smoke rising from something smouldering
    - a room filling with smoke
    - a plume of smoke drifting
  Stealing:
    - a thief wheeling away a parked motorcycle
    - someone forcing the door of a parked car
    - a pickpocket grabbing a purse and running
    - a thief carrying off someone else's property
  Vandalism:
    - a vandal shattering a shop window
    - someone scratching and kicking a parked car
    - a person spray-painting a wall
    - a man wrecking property with a bat

# The motion without which a class cannot be happening. Fire and smoke need none.
needs:
  Abuse: activity
  Arrest: activity
  Arson: activity
  Assault: activity
  Burglary: activity
  Explosion: change
  Fighting: activity
  RoadAccidents: impact
  Robbery: activity
  Running: speed
  Shooting: activity
  Shoplifting: activity
  Stealing: activity
  Vandalism: activity

normal:
  - a deserted street
  - pedestrians strolling along a sidewalk
  - traffic flowing smoothly along a road
  - vehicles waiting at a junction
  - cars standing in a car park
  - shoppers looking at shelves
  - a clerk helping a customer at a till
  - friends chatting at a table
  - a hallway with nobody in it
  - staff working at their desks
  - visitors queuing in a hall
  - a front door on a peaceful night
  - somebody waiting by a wall
  - drivers refuelling at a filling station
  - diners having a meal
  - a tidy, unoccupied room
  - a dark road with little traffic
  - one person walking by
  - workers going about their job in a warehouse
  - passengers passing through a station
  - a peaceful garden with trees
  - people playing a sport for fun
  - a van driving along a road
  - a bus passing through a junction
  - a cyclist and a motorbike riding along a street
  - a busy road seen by a traffic camera
  - a car seen from above, driving slowly
  - cars on a motorway
  - a lorry making a delivery
  - people crossing at a pedestrian crossing
  - people walking across a square
  - a crowd milling about
  - people riding an escalator
  - a person climbing the stairs
  - a person opening a door and walking in
  - a person getting into their car
  - a cleaner mopping the floor
  - people exercising in a gym
  - a game of tennis or football
  - children playing
  - people sitting outdoors on a patio
  - people standing and talking
  - guests drinking at a bar
  - rain falling on a street
  - fog over an empty yard
  - trees swaying in the wind
  - ripples on water
  - headlights and street lamps at night
  - an empty yard in night vision
  - a grainy, dark picture of an empty place
  - a logo or a caption on a plain background
