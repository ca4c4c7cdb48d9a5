"""Every route, with the busiest first, since they are tried in order."""

from lowdim.api.routes import applying, fitting, inference, managing, measuring, operating, pages, reading

ROUTES = [
    route
    for module in (applying, inference, fitting, reading, managing, measuring, operating, pages)
    for route in module.route.routes
]
