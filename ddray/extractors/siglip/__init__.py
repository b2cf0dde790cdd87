"""SigLIP 2 (Tschannen et al., 2025), which puts pictures and sentences into one space."""
