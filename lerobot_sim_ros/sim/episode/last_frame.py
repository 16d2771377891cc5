"""A small picture of how an episode ended, for the report."""

import io
from collections.abc import Mapping

from ...core.episode.records import Episode, Image
from ..playback import Simulator, play_actions

HEIGHT = 200  # pixels, at most
WIDTH = 600
JPEG_QUALITY = 80


def thumbnail(images: Mapping[str, Image]) -> bytes:
    """A JPEG of the cameras side by side. Empty if there are none."""
    from PIL import Image as Pillow

    if not images:
        return b""
    pictures, left, file = [Pillow.fromarray(pixels) for pixels in images.values()], 0, io.BytesIO()
    row = Pillow.new("RGB", (sum(x.width for x in pictures), max(x.height for x in pictures)))
    for picture in pictures:
        row.paste(picture, (left, 0))
        left += picture.width
    row.thumbnail((WIDTH, HEIGHT))
    row.save(file, "JPEG", quality=JPEG_QUALITY)
    return file.getvalue()


def render_last_step(simulator: Simulator, episode: Episode) -> Mapping[str, Image]:
    """A simulator may draw inside its step, so an end that nobody foresaw can only be drawn by getting there again."""
    *_, last = play_actions(simulator, episode.key, episode.actions, rendered_steps=[episode.steps])
    return last.images if last.digest() == episode.digests[-1] else {}
