"""The Gymnasium environments that the `metaworld` package registers, over our tasks."""
