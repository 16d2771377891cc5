"""Hooks into MuJoCo's rendering and physics, for any simulator that is built on MuJoCo."""
