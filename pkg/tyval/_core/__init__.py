"""The compiled core: values, the scalar loop, the block loop and threads."""
