"""The `sisg` command."""
