"""Looking at a peer's hits, and the calls that deployments make of each other."""

from typing import Any

from cbir_ray import federation
from cbir_ray.calls.endpoint import Caller, Endpoint, parse
from cbir_ray.calls.search import RegionLike, region_fields
from cbir_ray.models.files import File
from cbir_ray.models.peers import MirrorPage, PeerDescribe, PeerPlaces, PeerSearch
from cbir_ray.models.search import Answer
from cbir_ray.models.slides import Crop

PEER_CROP = Endpoint(
    "GET", "/v1/peers/{peer}/slides/{slide}/crop", Crop, File, lambda: federation.answering.fetch
)

SHARED = "/v1/shared/"
"""The only routes that a peer's token opens."""
SHARED_SEARCH = Endpoint(
    "POST", f"{SHARED}search", PeerSearch, PeerPlaces, lambda: federation.answering.search
)
SHARED_PLACES = Endpoint(
    "POST", f"{SHARED}places", PeerDescribe, PeerPlaces, lambda: federation.answering.describe
)
SHARED_CROP = Endpoint(
    "GET", SHARED + "slides/{slide}/crop", Crop, File, lambda: federation.answering.crop
)
SHARED_PAGE = Endpoint(
    "POST", f"{SHARED}page", MirrorPage, Answer, lambda: federation.answering.page
)


class PeerCalls(Caller):
    def peer_crop(self, peer: str, slide: str, region: RegionLike, **options: Any) -> File:
        """Cut a region out of a peer's slide, as `crop` does with one's own."""
        request = parse(Crop, **region_fields(region), **options)
        return self.call(PEER_CROP, request, peer=peer, slide=slide)
