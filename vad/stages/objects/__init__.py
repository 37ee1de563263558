"""The stages that find objects, track them and apply the zones' rules to them."""
