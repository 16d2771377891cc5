"""Makes a thumbnail of an episode's final camera images, for the report."""

import io
from collections.abc import Mapping

from ...core.episode.records import Episode, Image
from ..playback import Simulator, play_actions

HEIGHT = 200  # The largest size of a thumbnail, in pixels.
WIDTH = 600
JPEG_QUALITY = 80


def thumbnail(images: Mapping[str, Image]) -> bytes:
    """Return a small JPEG that shows the camera images side by side, or empty bytes if there are no images."""
    from PIL import Image as Pillow

    if not images:
        return b""
    pictures, left, file = [Pillow.fromarray(pixels) for pixels in images.values()], 0, io.BytesIO()
    row = Pillow.new("RGB", (sum(picture.width for picture in pictures), max(picture.height for picture in pictures)))
    for picture in pictures:
        row.paste(picture, (left, 0))
        left += picture.width
    row.thumbnail((WIDTH, HEIGHT))
    row.save(file, "JPEG", quality=JPEG_QUALITY)
    return file.getvalue()


def render_last_step(simulator: Simulator, episode: Episode) -> Mapping[str, Image]:
    """Replay an episode to render its last step. Return the images, or {} if the replay ends in a different state.

    A simulator may render only as part of a step, so a step that was taken without images cannot be rendered later.
    """
    *_, last = play_actions(simulator, episode.key, episode.actions, rendered_steps=[episode.steps])
    return last.images if last.digest() == episode.digests[-1] else {}
