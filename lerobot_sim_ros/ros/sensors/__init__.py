"""The standard topics on which a sim publishes: joint states, cameras, the 3D scene and `/clock`."""
