"""Small applications with real SDK clients, and the tests that guard their prompt caches."""
