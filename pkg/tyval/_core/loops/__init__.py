"""The scalar loop and the block loop, and the ways into them."""
