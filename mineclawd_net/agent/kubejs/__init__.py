"""Our dealings with KubeJS: the helper script, instant scripts and reloads."""
