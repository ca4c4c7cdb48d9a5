"""Every route."""

from lowdim.server.routes import applying, fitting, inference, managing, measuring, operating, pages, reading

ROUTES = [
    route
    for module in (fitting, applying, reading, managing, measuring, inference, operating, pages)
    for route in module.route.routes
]
