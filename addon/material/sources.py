"""The maps that a job started from, in terms that outlive undo, and what becomes of them."""

from dataclasses import dataclass
from typing import Any

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.request import MapFiles

from . import adjusting, images, sets, shown, variants, wiring
from .tree import Layer, Tree

Pick = tuple[str, bool] | None


def pick_of(layer: Layer | None) -> Pick:
    """What the artist has chosen to see. A result takes its place only if that has not changed."""
    variant = sets.active(layer)
    return (variant.name, variant.shows_bake) if variant else None


@dataclass(frozen=True)
class Source:
    maps: MapFiles
    variant: str
    location: str
    uids: dict[str, int]
    """The `session_uid` of each map's image."""
    signature: str

    @classmethod
    def of(cls, layer: Layer, *, full_size: bool = False) -> "Source":
        """A bake stands for its draft, unless it is wanted at `full_size`."""
        adjusting.refit(layer)
        found = shown.maps_of(layer) if full_size else shown.source_of(layer)
        variant = sets.active(layer)
        uids = {role: image.session_uid for role, image in found.images.items()}
        signature = images.signature(found.images)
        return cls(found.read(), variant.name, variant.location, uids, signature)

    def images(self) -> sets.Images:
        """Those that undo has not taken away."""
        found = {image.session_uid: image for image in bpy.data.images}
        return {role: found[uid] for role, uid in self.uids.items() if uid in found}

    def keep_swapped(self, layer: Layer, thumbnail: bytes) -> None:
        """An image of the artist's own goes into a variant, so that a result can take its node."""
        if any(i not in sets.held(layer, role) for role, i in self.images().items()):
            self._as_variant(layer, thumbnail)

    def add_bake(self, layer: Layer, bake: MapFiles, picked: Pick, *, external: bool) -> str:
        """Returns what the artist should know about where it went."""
        on_show = pick_of(layer) is None or (
            pick_of(layer) == picked
            and images.signature(shown.source_of(layer).images) == self.signature
        )
        files, remarks = dict(bake.files), []
        thumbnail = files.pop("thumbnail")
        if (variant := self._baking_variant(layer)) is None:
            variant = self._as_variant(layer, thumbnail)
            remarks.append("The bake is a new variant, and the maps that it came from stay.")
        side = max(bake.record.width, bake.record.height)
        name, new = sets.name_for(bake.record, side, variant.title), None
        if external:
            try:
                new = images.save_beside_blend(name, files)
            except InputError as error:
                remarks.append(f"The maps are packed. {error}")
        old = sets.images_of(variant.bake)
        sets.assign(variant.bake, new or images.pack(name, files), bake.record)
        variant.bake.source = self.signature
        for role, image in old.items():
            for node in (n for n in wiring.textures(layer, role) if n.image == image):
                node.image = getattr(variant.bake, role)
        if on_show or variant != sets.active(layer):
            variant.shows_bake = True
        if on_show:
            variants.pick(layer, variant)
        else:
            adjusting.fit(Tree(layer))
            remarks.append("The material has changed meanwhile, so the bake waits on its variant.")
        images.free(old.values())
        return " ".join(remarks)

    def _baking_variant(self, layer: Layer) -> Any:
        """One whose draft these maps are, and whose bake holds no edits to lose."""
        if len(found := self.images()) < len(self.uids):
            return None
        for variant in sorted(layer.variants, key=lambda v: v.name != self.variant):
            if sets.images_of(variant.draft) == found and not sets.is_edited(variant.bake):
                return variant
        return None

    def _as_variant(self, layer: Layer, thumbnail: bytes) -> Any:
        variant, found = variants.new(layer, self.location), self.images()
        gone = {role: data for role, data in self.maps.files.items() if role not in found}
        found |= images.pack(sets.name_for(self.maps.record), gone | {"thumbnail": thumbnail})
        sets.assign(variant.draft, found, self.maps.record)
        if origin := sets.by_key(layer, self.variant):
            for name in ("photo", "title", "guide", "unit_share"):
                setattr(variant, name, getattr(origin, name))
            sets.share(variant.parent, origin.parent)
        return variant
