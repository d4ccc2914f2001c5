"""The steps that give results by region and district, and what each zone exposes."""
