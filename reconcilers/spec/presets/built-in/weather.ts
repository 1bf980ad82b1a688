import { READ, type Service } from '../preset.ts'

/** Forecasts that need no key. */
export const weather: Service = {
  hosts: {
    'api.open-meteo.com': READ,
    'geocoding-api.open-meteo.com': READ,
    'api.weather.gov': READ,
    'wttr.in': READ,
  },
}
