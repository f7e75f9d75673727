"""From files, data frames and fitted models to a `Design`."""
