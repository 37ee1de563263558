"""Maps an object model's own classes to vad's labels, by name."""

import re

from vad.objects.labels import ANIMAL, ITEM, PERSON, VEHICLE

# They cover COCO, Pascal VOC, Objects365, Open Images, Cityscapes and VisDrone.
CLASS_NAMES = {
    PERSON: """person, people, pedestrian, human, man, men, woman, women, boy, girl, child,
        children, rider, cyclist, worker""",
    VEHICLE: """vehicle, land vehicle, car, sports car, suv, taxi, van, minivan, truck, lorry,
        pickup truck, heavy truck, fire truck, ambulance, machinery vehicle, bus, train, tram,
        trailer, caravan, tractor, forklift, motorcycle, motorbike, motor, moped, scooter, bicycle,
        bike, tricycle, awning tricycle, boat, ship, sailboat, airplane, aeroplane""",
    ANIMAL: """animal, bird, wild bird, pigeon, duck, goose, chicken, cat, dog, fox, wolf, deer,
        rabbit, squirrel, raccoon, rat, horse, donkey, sheep, goat, cow, cattle, pig, boar, bear,
        monkey, elephant, zebra, giraffe""",
    ITEM: """item, bag, backpack, rucksack, handbag, handbag satchel, plastic bag, suitcase,
        briefcase, luggage, baggage, luggage and bags, umbrella, box, storage box, cardboard box,
        carton, package, parcel, laptop, skateboard""",
}
_LABELS = {
    " ".join(name.split()): label
    for label, names in CLASS_NAMES.items()
    for name in names.split(",")
}


def label_of(class_name: str) -> str | None:
    """The label of a model's class, or None for furniture and all else that vad does not follow."""
    name = " ".join(re.findall(r"[a-z]+", class_name.lower()))
    spellings = (name, name.removesuffix("s"), name.removesuffix("es"))
    return next((_LABELS[spelling] for spelling in spellings if spelling in _LABELS), None)
