"""Checks the inputs and actions that a `lerobot-policy-server` declares against those of a sim."""

import json
import math
from collections.abc import Collection, Mapping

from lerobot.inference import PolicyCapabilities

from ...core.episode.description import Description, Feature
from ...core.errors import UsageError
from ...core.run.allowances import refuse_unless_allowed
from ...core.settings import Json


def require_fit(
    served: PolicyCapabilities,
    semantics: str,
    description: Description,
    sent: Mapping[str, Feature],
    allowed: Collection[str],
) -> None:
    """Raise a UsageError unless the policy server's inputs and actions match the sim's.

    This compares the shapes, the fps, the component names and lerobot's `semantics` label. The error shows a server
    config that would match.
    """
    ours = {**sent, served.action_feature.name: description.action}
    wrong, suspicious = [], []
    for theirs in (*served.features, served.action_feature):
        feature = ours.get(theirs.name)
        if feature is None:
            wrong.append(f"It needs {theirs.name}, which the sim does not send.")
        elif (theirs.shape, theirs.dtype) != (feature.shape, feature.dtype):
            wrong.append(f"Its {theirs.name} is {theirs.dtype} {theirs.shape}, not {feature.dtype} {feature.shape}.")
        elif theirs.names and feature.names and theirs.names != feature.names:
            suspicious.append(f"The components of its {theirs.name} are {', '.join(theirs.names)}.")
    if not math.isclose(served.action_interval * description.fps, 1, rel_tol=1e-6):
        wrong.append(f"Its actions are for {1 / served.action_interval:g} fps, not {description.fps:g}.")
    if semantics != description.semantics:
        suspicious.append(f"Its semantics are {semantics}.")
    lines = [
        f"The policy server does not fit {description.benchmark}. {' '.join(wrong + suspicious)}",
        "A --policy_server.preset can rename and resize what is sent. Otherwise, this server config would fit:",
        f"  semantics: {json.dumps(description.semantics)}",
        f"  execution: {{action_fps: {description.fps:g}}}",
        f"  action_feature: {json.dumps(_declared(description.action, description))}",
        "  features:",
        *(f"    - {json.dumps(_declared(feature, description))}" for feature in sent.values()),
    ]
    if wrong:
        raise UsageError("\n".join(lines))
    refuse_unless_allowed("control_mode", allowed, "\n".join(lines) if suspicious else "")


def _declared(feature: Feature, description: Description) -> Json:
    kind = {"kind": "rgb"} if feature.is_image else {"names": feature.names}
    return {
        "name": feature.name,
        "shape": feature.shape,
        "dtype": feature.dtype,
        **kind,
        "semantics": description.semantics,
    }
