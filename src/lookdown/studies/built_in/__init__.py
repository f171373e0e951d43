"""The audit, hardening and the demo, each as a study."""
