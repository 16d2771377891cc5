"""Finds the packages that a policy needs but that are not installed, using lerobot's own list of extras."""

from importlib.metadata import PackageNotFoundError, requires, version

from packaging.requirements import Requirement

# lerobot's extra for a policy has the policy's name, except for these policies.
EXTRA_OF_POLICY = {
    **dict.fromkeys(["pi0", "pi05", "pi0_fast"], "pi"),
    **dict.fromkeys(["cosmos3_edge", "cosmos3_nano"], "cosmos3"),
    "wall_x": "wallx",
}


def install_advice(policy_type: str, is_adapter: bool) -> str:
    """Return advice on how to install the packages that the policy needs, or "" if none is missing.

    lerobot imports many of these packages only on first use, and its errors then do not name the package. `is_adapter`
    says whether the checkpoint is a PEFT adapter, such as LoRA.
    """
    extras = [EXTRA_OF_POLICY.get(policy_type, policy_type.replace("_", "-"))]
    if is_adapter:
        extras.append("peft")
    lacking = {extra: packages for extra in extras if (packages := _missing(extra))}
    if not lacking:
        return ""
    names = ", ".join(sorted(set().union(*lacking.values())))
    return f"\nThis policy needs {names}. Run: pip install 'lerobot[{','.join(lacking)}]=={version('lerobot')}'"


def _missing(extra: str) -> set[str]:
    missing: set[str] = set()
    for requirement in map(Requirement, requires("lerobot") or ()):
        if requirement.marker is None or not requirement.marker.evaluate({"extra": extra}):
            continue
        if requirement.name == "lerobot":
            missing = missing.union(*map(_missing, requirement.extras))
        elif not _is_installed(requirement.name):
            missing.add(requirement.name)
    return missing


def _is_installed(package: str) -> bool:
    try:
        version(package)
    except PackageNotFoundError:
        return False
    return True
