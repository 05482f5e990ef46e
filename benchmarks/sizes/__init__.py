"""Every command, client call and route, on synthetic sites of three sizes and of three awkward shapes."""
